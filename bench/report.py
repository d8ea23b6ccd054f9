#!/usr/bin/env python3
"""Turns the JSON lines of `triga-bench` and of the peers into a Markdown table and a chart."""

import argparse
import json
import statistics
from collections import defaultdict
from pathlib import Path

Case = tuple[str, int]
Times = dict[Case, dict[str, float]]

SIZES = ("small", "medium", "large")


def load_times(files: list[Path]) -> Times:
    """Microseconds by workload and size, then by peer, in the order in which the cases first appear."""
    times: Times = defaultdict(dict)
    for file in files:
        for line in filter(str.strip, file.read_text(encoding="utf-8-sig").splitlines()):
            record = json.loads(line)
            times[record["workload"], record["size"]][record["peer"]] = record["us"]
    return times


def find_best_peer(times: dict[str, float]) -> tuple[float, str]:
    return min((us, peer) for peer, us in times.items() if not peer.startswith("triga"))


def format_time(us: float) -> str:
    return f"{us:.1f}" if us < 100 else f"{us:,.0f}"


def format_table(times: Times, triga_peers: list[str], speedups: dict[Case, float]) -> str:
    rows = [["Workload", "Size", "Best peer", "Its time", *triga_peers, "Speed-up"], ["---", "--:", "---"]]
    rows[1] += ["--:"] * (len(triga_peers) + 2)
    for (workload, size), speedup in speedups.items():
        case = times[workload, size]
        us, peer = find_best_peer(case)
        triga_times = [format_time(case[name]) if name in case else "" for name in triga_peers]
        rows.append([workload, str(size), peer, format_time(us), *triga_times, f"{speedup:.2f}"])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def draw_chart(speedups: dict[Case, float], title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    by_workload: dict[str, list[float]] = defaultdict(list)
    for (workload, _), speedup in speedups.items():
        by_workload[workload].append(speedup)
    canvas = Figure(figsize=(10, 4), layout="constrained")
    axes = canvas.subplots()
    for size_class, size in enumerate(SIZES):
        bars = [(index, row[size_class]) for index, row in enumerate(by_workload.values()) if size_class < len(row)]
        axes.bar([x + 0.27 * (size_class - 1) for x, _ in bars], [y - 1 for _, y in bars], 0.27, bottom=1, label=size)
    axes.set_yscale("log", base=2)
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set_xticks(range(len(by_workload)), list(by_workload), rotation=30, ha="right")
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set(title=title, ylabel="times as fast as the best peer")
    axes.legend()
    canvas.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="the speed-up is that of the first Triga device in them")
    parser.add_argument("--chart", type=Path, help="the chart's output file; requires Matplotlib")
    arguments = parser.parse_args()
    times = load_times(arguments.files)
    triga_peers = list(dict.fromkeys(peer for case in times.values() for peer in case if peer.startswith("triga")))
    shared = {
        case: peers
        for case, peers in times.items()
        if triga_peers and triga_peers[0] in peers and peers.keys() - set(triga_peers)
    }
    if not shared:
        parser.error("no case in these files has a time from both Triga and a peer")
    speedups = {case: find_best_peer(peers)[0] / peers[triga_peers[0]] for case, peers in shared.items()}
    mean = statistics.geometric_mean(speedups.values())
    summary = f"{triga_peers[0]}: geometric mean {mean:.2f} over {len(speedups)} cases"
    print(f"{format_table(times, triga_peers, speedups)}\n\n{summary}")
    if arguments.chart:
        draw_chart(speedups, summary, arguments.chart)


if __name__ == "__main__":
    main()
