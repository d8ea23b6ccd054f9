//! Dead code elimination and register allocation. Few registers keep the values in the L1 cache. Each pass traverses
//! the code a fixed number of times.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::builder::{Builder, RegisterKind};
use crate::program::{Instruction, Program, Reg, RegisterAccess};

/// Optimises the code of `builder`, and allocates its registers.
pub fn finish(builder: Builder, keep_loads: bool) -> Program {
    let Builder { mut program, kinds, labels, .. } = builder;
    drop_unused(&mut program, &kinds, labels, keep_loads);
    propagate_copies(&mut program, &kinds, labels);
    drop_overwritten_initial_values(&mut program, &kinds, labels);
    allocate_registers(&mut program, &kinds, labels);
    program
}

fn remove_instructions(code: &mut Vec<Instruction>, is_dropped: &[bool]) {
    let mut is_dropped = is_dropped.iter();
    code.retain(|_| is_dropped.next() == Some(&false));
}

fn find_label_positions(code: &[Instruction], labels: u32) -> Vec<usize> {
    let mut positions = vec![0; labels as usize];
    for (position, instruction) in code.iter().enumerate() {
        if let Instruction::Label(label) = *instruction {
            positions[label as usize] = position;
        }
    }
    positions
}

/// The first and last positions at which a register is live.
#[derive(Clone, Copy)]
struct LiveRange {
    first: usize,
    last: usize,
}

/// Computes the live range of each used register. A register set before a loop and used in it is live to the loop's
/// end.
fn compute_live_ranges(program: &mut Program, registers: usize, labels: u32) -> Vec<Option<LiveRange>> {
    let mut live_ranges = vec![None::<LiveRange>; registers];
    let mut extend_range = |reg: Reg, position: usize| {
        let range = live_ranges[reg.index()].get_or_insert(LiveRange { first: position, last: position });
        range.last = range.last.max(position);
    };
    let mut table_uses = vec![None; program.tables.len()];
    for (position, instruction) in program.code.iter_mut().enumerate() {
        instruction.visit_registers(&mut |reg, _| extend_range(*reg, position));
        if let Some(table) = instruction.table() {
            table_uses[table] = Some(position);
        }
    }
    for (table, last_use) in program.tables.iter().zip(table_uses) {
        if let Some(position) = last_use {
            table.registers.iter().for_each(|&reg| extend_range(reg, position));
        }
    }

    // For each position, the start and the end of the innermost loop around it.
    let starts = find_label_positions(&program.code, labels);
    let mut enclosing = vec![None; program.code.len()];
    let mut open = Vec::new();
    for (position, instruction) in program.code.iter().enumerate().rev() {
        match *instruction {
            Instruction::Repeat(label) => open.push((starts[label as usize], position)),
            _ => drop(open.pop_if(|&mut (start, _)| start == position)),
        }
        enclosing[position] = open.last().copied();
    }
    for range in live_ranges.iter_mut().flatten() {
        let mut position = range.last;
        while let Some((start, end)) = enclosing[position]
            && start > range.first
        {
            (position, range.last) = (start, end);
        }
    }
    live_ranges
}

/// Drops results that nothing reads, and labels that nothing jumps to.
fn drop_unused(program: &mut Program, kinds: &[RegisterKind], labels: u32, keep_loads: bool) {
    let mut needed = vec![false; kinds.len()];
    let mut targeted = vec![false; labels as usize];
    program.tables.iter().flat_map(|table| &table.registers).for_each(|reg| needed[reg.index()] = true);
    for instruction in &program.code {
        match *instruction {
            Instruction::Copy { source, .. } => needed[source.index()] = true,
            Instruction::Branch { target, .. } | Instruction::Jump(target) | Instruction::Repeat(target) => {
                targeted[target as usize] = true;
            }
            _ => {}
        }
    }
    for section in [&mut program.code, &mut program.setup] {
        let mut unused = vec![false; section.len()];
        for (instruction, unused) in section.iter_mut().zip(&mut unused).rev() {
            *unused = match *instruction {
                Instruction::Compute { out, .. }
                | Instruction::Copy { out, .. }
                | Instruction::Assign { variable: out, .. }
                | Instruction::Input { out, .. }
                | Instruction::Length { out, .. }
                | Instruction::Subgroup { out, .. } => !needed[out.index()],
                Instruction::Load(ref access) => !keep_loads && access.values.iter().all(|out| !needed[out.index()]),
                Instruction::Label(label) => !targeted[label as usize],
                _ => false,
            };
            if !*unused {
                instruction.visit_registers(&mut |reg, access_kind| {
                    needed[reg.index()] |= access_kind == RegisterAccess::Read
                });
            }
        }
        remove_instructions(section, &unused);
    }
}

/// Copy propagation: drops the copy of a variable that does not change while the copy is live.
fn propagate_copies(program: &mut Program, kinds: &[RegisterKind], labels: u32) {
    let live_ranges = compute_live_ranges(program, kinds.len(), labels);
    let mut next_write = vec![usize::MAX; kinds.len()];
    let mut table_of = vec![None; kinds.len()];
    for (index, table) in program.tables.iter().enumerate() {
        table.registers.iter().for_each(|reg| table_of[reg.index()] = Some(index));
    }
    let mut next_table_write = vec![usize::MAX; program.tables.len()];
    let mut renaming: Vec<_> = (0..kinds.len() as u32).map(Reg).collect();
    let mut dropped = vec![false; program.code.len()];
    for (position, instruction) in program.code.iter().enumerate().rev() {
        match (instruction, instruction.table()) {
            (Instruction::Assign { variable, .. }, _) => next_write[variable.index()] = position,
            (Instruction::Store(_), Some(table)) => next_table_write[table] = position,
            (&Instruction::Copy { out, source, .. }, _) => {
                let indexed = table_of[source.index()].map_or(usize::MAX, |table| next_table_write[table]);
                if live_ranges[out.index()].is_some_and(|range| range.last < next_write[source.index()].min(indexed)) {
                    (renaming[out.index()], dropped[position]) = (source, true);
                }
            }
            _ => {}
        }
    }
    remove_instructions(&mut program.code, &dropped);
    rename_registers(program, &renaming);
}

fn rename_registers(program: &mut Program, renaming: &[Reg]) {
    for instruction in program.setup.iter_mut().chain(&mut program.code) {
        instruction.visit_registers(&mut |reg, _| *reg = renaming[reg.index()]);
    }
    program.tables.iter_mut().flat_map(|table| &mut table.registers).for_each(|reg| *reg = renaming[reg.index()]);
}

/// naga declares every variable at the top of its function. If a variable is always assigned before it is read, this
/// starts its live range at that assignment instead, inside any enclosing branches and loops.
fn drop_overwritten_initial_values(program: &mut Program, kinds: &[RegisterKind], labels: u32) {
    let positions = find_label_positions(&program.code, labels);
    let mut loop_ends = vec![None; labels as usize];
    let mut last_use = vec![0; kinds.len()];
    for (position, instruction) in program.code.iter_mut().enumerate() {
        instruction.visit_registers(&mut |reg, _| last_use[reg.index()] = position);
        if let Instruction::Repeat(label) = *instruction {
            loop_ends[label as usize] = Some(position);
        }
    }
    program.tables.iter().flat_map(|table| &table.registers).for_each(|reg| last_use[reg.index()] = usize::MAX);

    // The positions ahead that lanes may reach without passing through the current one, or after passing it again.
    let mut joins = BinaryHeap::new();
    let mut unread_since = vec![None; kinds.len()];
    let mut seen = vec![false; kinds.len()];
    let mut dropped = vec![false; program.code.len()];
    for (position, instruction) in program.code.iter_mut().enumerate() {
        while joins.peek().is_some_and(|&Reverse(join)| join <= position) {
            joins.pop();
        }
        match *instruction {
            Instruction::Branch { target, .. } | Instruction::Jump(target) => {
                joins.push(Reverse(positions[target as usize]))
            }
            Instruction::Label(label) => joins.extend(loop_ends[label as usize].map(Reverse)),
            _ => {}
        }
        let next_join = joins.peek().map_or(usize::MAX, |join| join.0);
        instruction.visit_registers(&mut |reg, access_kind| {
            let reg = reg.index();
            if let Some(initial) = unread_since[reg].take() {
                dropped[initial] = access_kind == RegisterAccess::Written && last_use[reg] < next_join;
            } else if kinds[reg] == RegisterKind::Variable && !std::mem::replace(&mut seen[reg], true) {
                unread_since[reg] = Some(position);
            }
        });
    }
    remove_instructions(&mut program.code, &dropped);
}

/// Assigns the same register to values with disjoint live ranges, and resolves labels to positions.
fn allocate_registers(program: &mut Program, kinds: &[RegisterKind], labels: u32) {
    let live_ranges = compute_live_ranges(program, kinds.len(), labels);
    let mut renaming = vec![Reg(0); kinds.len()];
    let mut count = 0;
    let mut allocate_register = || {
        count += 1;
        Reg(count - 1)
    };

    let mut used: Vec<_> = live_ranges.iter().map(Option::is_some).collect();
    program
        .setup
        .iter_mut()
        .for_each(|instruction| instruction.visit_registers(&mut |reg, _| used[reg.index()] = true));
    for reg in (0..kinds.len()).filter(|&reg| used[reg] && kinds[reg].is_invariant()) {
        renaming[reg] = allocate_register();
        program.invariant_count += 1;
        if let RegisterKind::Constant(bits) = kinds[reg] {
            program.constants.push((renaming[reg], bits));
        }
    }

    let get_live_range = |reg: usize| live_ranges[reg].filter(|_| !kinds[reg].is_invariant());
    // At one position, ranges start before others end, so that a result never shares a register with an argument.
    let events = (0..kinds.len()).filter_map(|reg| Some((reg, get_live_range(reg)?)));
    let mut events: Vec<_> =
        events.flat_map(|(reg, range)| [(range.first, false, reg), (range.last, true, reg)]).collect();
    events.sort_unstable();
    let mut free = Vec::new();
    for (_, is_end, reg) in events {
        if is_end {
            free.push(renaming[reg]);
        } else {
            renaming[reg] = free.pop().unwrap_or_else(&mut allocate_register);
        }
    }
    program.register_count = count as usize;

    let get_range_end = |reg: &Reg| get_live_range(reg.index()).map_or(u32::MAX, |range| range.last as u32);
    let positions = find_label_positions(&program.code, labels);
    for (position, instruction) in (0..).zip(&mut program.code) {
        match instruction {
            Instruction::Assign { variable, value, until, last_use, .. } => {
                (*until, *last_use) = (get_range_end(variable), get_range_end(value) == position);
            }
            Instruction::Branch { target, .. }
            | Instruction::Jump(target)
            | Instruction::Repeat(target)
            | Instruction::Label(target) => *target = positions[*target as usize] as u32,
            _ => {}
        }
    }
    for table in &mut program.tables {
        table.until = table.registers.iter().map(get_range_end).max().unwrap_or(0);
    }
    rename_registers(program, &renaming);
}
