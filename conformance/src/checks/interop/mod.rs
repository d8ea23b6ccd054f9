//! Adopted contexts, borrowed memory and loans.

mod programs;
mod tensors;

use crate::Group;

pub fn checks(group: &mut Group) {
    programs::checks(group);
    tensors::checks(group);
}
