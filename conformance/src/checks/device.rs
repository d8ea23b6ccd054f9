//! Device information and limits.

use crate::prelude::*;

pub fn checks(group: &mut Group) {
    group.add(has_a_name_and_a_driver);
    group.add(limits_are_consistent);
}

fn has_a_name_and_a_driver(cx: &Context) -> Outcome {
    let info = cx.device.info();
    for text in [info.backend, &info.name, &info.driver] {
        verify!(
            !text.is_empty() && text == text.trim() && !text.contains(char::is_control),
            "{info:?} has a string that is empty, untrimmed or contains a control character"
        );
    }
    Ok(())
}

fn limits_are_consistent(cx: &Context) -> Outcome {
    let Capabilities { limits, subgroup_size, compute_units, .. } = *cx.capabilities();
    verify!(compute_units > 0, "there are no compute units");
    verify!(subgroup_size.is_none_or(u32::is_power_of_two), "subgroups have {subgroup_size:?} invocations");
    verify!(limits.binding_alignment.is_power_of_two() && limits.copy_alignment.is_power_of_two(), "{limits:?}");
    verify!(limits.memory.is_none_or(|memory| limits.buffer_size <= memory), "{limits:?}");
    verify!(limits.workgroup_size.iter().all(|size| (1..=limits.workgroup_invocations).contains(size)), "{limits:?}");
    Ok(())
}
