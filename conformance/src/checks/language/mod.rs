//! WGSL has the same semantics on every device: its features, and constructs that are easy to mistranslate.

mod barriers;
mod floats;
mod integers;
mod interface;
mod loops;
mod probe;
mod random;
mod statements;
mod subgroups;
mod workgroups;

use crate::Group;

pub fn checks(group: &mut Group) {
    statements::checks(group);
    integers::checks(group);
    floats::checks(group);
    interface::checks(group);
    workgroups::checks(group);
    barriers::checks(group);
    loops::checks(group);
    subgroups::checks(group);
    random::checks(group);
}
