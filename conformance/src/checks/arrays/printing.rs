//! Array formatting. The expected strings are what NumPy 2.4 prints.

use crate::prelude::*;

pub fn checks(group: &mut Group) {
    group.add(formatting_matches_numpy);
    group.add(flags_choose_digits_and_length);
    group.add(only_displayed_elements_are_downloaded);
}

fn check_formatting<T: Element>(cx: &Context, x: Array<T>, text: &str, repr: &str) -> Outcome {
    cx.same("Display", format!("{x}"), text)?;
    cx.same("Debug", format!("{x:?}"), repr)
}

fn formatting_matches_numpy(cx: &Context) -> Outcome {
    let device = &cx.device;
    let (x, floats) = (Array::<i32>::iota(device, 2000)?, |values: &[f32]| Array::from_slice(device, values));
    check_formatting(
        cx,
        x.slice(s![..6]).reshape([2, 3]) - 2,
        "[[-2 -1  0]\n [ 1  2  3]]",
        "array([[-2, -1,  0],\n       [ 1,  2,  3]], dtype=int32)",
    )?;
    check_formatting(
        cx,
        x.slice(s![..8]).reshape([2, 2, 2]),
        "[[[0 1]\n  [2 3]]\n\n [[4 5]\n  [6 7]]]",
        "array([[[0, 1],\n        [2, 3]],\n\n       [[4, 5],\n        [6, 7]]], dtype=int32)",
    )?;
    check_formatting(
        cx,
        x.slice(s![..30]) * 37,
        concat!(
            "[   0   37   74  111  148  185  222  259  296  333  370  407  444  481\n",
            "  518  555  592  629  666  703  740  777  814  851  888  925  962  999\n",
            " 1036 1073]"
        ),
        concat!(
            "array([   0,   37,   74,  111,  148,  185,  222,  259,  296,  333,  370,\n",
            "        407,  444,  481,  518,  555,  592,  629,  666,  703,  740,  777,\n",
            "        814,  851,  888,  925,  962,  999, 1036, 1073], dtype=int32)"
        ),
    )?;
    check_formatting(
        cx,
        x.reshape([100, 20]),
        concat!(
            "[[   0    1    2 ...   17   18   19]\n",
            " [  20   21   22 ...   37   38   39]\n",
            " [  40   41   42 ...   57   58   59]\n",
            " ...\n",
            " [1940 1941 1942 ... 1957 1958 1959]\n",
            " [1960 1961 1962 ... 1977 1978 1979]\n",
            " [1980 1981 1982 ... 1997 1998 1999]]"
        ),
        concat!(
            "array([[   0,    1,    2, ...,   17,   18,   19],\n",
            "       [  20,   21,   22, ...,   37,   38,   39],\n",
            "       [  40,   41,   42, ...,   57,   58,   59],\n",
            "       ...,\n",
            "       [1940, 1941, 1942, ..., 1957, 1958, 1959],\n",
            "       [1960, 1961, 1962, ..., 1977, 1978, 1979],\n",
            "       [1980, 1981, 1982, ..., 1997, 1998, 1999]],\n",
            "      shape=(100, 20), dtype=int32)"
        ),
    )?;
    check_formatting(
        cx,
        x.clone(),
        "[   0    1    2 ... 1997 1998 1999]",
        "array([   0,    1,    2, ..., 1997, 1998, 1999],\n      shape=(2000,), dtype=int32)",
    )?;
    check_formatting(cx, x.slice(s![7]), "7", "array(7, dtype=int32)")?;
    check_formatting(cx, x.slice(s![..0]).reshape([0, 3]), "[]", "array([], shape=(0, 3), dtype=int32)")?;
    check_formatting(cx, x.slice(s![..3]).less(2), "[ True  True False]", "array([ True,  True, False])")?;
    check_formatting(
        cx,
        floats(&[0.1, -2.5, 100.0])?,
        "[  0.1  -2.5 100. ]",
        "array([  0.1,  -2.5, 100. ], dtype=float32)",
    )?;
    check_formatting(
        cx,
        floats(&[1e-5, 1.0 / 3.0, -12345.678])?,
        "[ 9.9999997e-06  3.3333334e-01 -1.2345678e+04]",
        "array([ 9.9999997e-06,  3.3333334e-01, -1.2345678e+04], dtype=float32)",
    )?;
    check_formatting(
        cx,
        floats(&[f32::NAN, f32::NEG_INFINITY, -0.0])?,
        "[ nan -inf  -0.]",
        "array([ nan, -inf,  -0.], dtype=float32)",
    )?;
    check_formatting(cx, floats(&[5_105_389.0 / 4.0])?, "[1.2763472e+06]", "array([1.2763472e+06], dtype=float32)")?;
    check_formatting(cx, floats(&[1e20])?.reshape(()), "1e+20", "array(1.e+20, dtype=float32)")?;
    check_formatting(
        cx,
        Array::from_slice(device, &[Complex32::new(1.0, -0.5), Complex32::new(-10.25, 2.0)])?,
        "[  1.  -0.5j -10.25+2.j ]",
        "array([  1.  -0.5j, -10.25+2.j ], dtype=complex64)",
    )
}

fn flags_choose_digits_and_length(cx: &Context) -> Outcome {
    let x = Array::from_slice(&cx.device, &[0.12345f32, 2.0, -0.999])?;
    cx.same("two decimals", format!("{x:.2}"), "[ 0.12  2.   -1.  ]")?;
    let long = Array::from_slice(&cx.device, &[7u8; 1001])?;
    cx.same("elements shown", [format!("{long}"), format!("{long:#}")].map(|text| text.matches('7').count()), [6, 1001])
}

fn only_displayed_elements_are_downloaded(cx: &Context) -> Outcome {
    let x = Array::from_slice(&cx.device, &vec![1u8; 1_000_000])?.reshape([1000, 1000]) + 1;
    let (text, profile) = cx.device.profile(|| x.to_string())?;
    let copies = profile.records.iter().filter(|record| record.work.kind() == profile::WorkKind::Copy);
    cx.same("bytes fetched", copies.map(|record| record.work.bytes()).sum::<u64>(), 36)?;
    cx.same("elements shown", text.matches('2').count(), 36)
}
