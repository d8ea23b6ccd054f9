//! When temporary buffers are live, for plans and for replays alike.

/// For one step, the buffers that it is the first, and the last, to use.
#[derive(Clone, Default)]
pub struct BufferLifetimes {
    pub allocates: Vec<usize>,
    pub releases: Vec<usize>,
}

/// The lifetimes for each of `steps`, which list the buffers below `buffer_count` that they use.
pub fn find_lifetimes(
    buffer_count: usize,
    steps: impl ExactSizeIterator<Item = impl Iterator<Item = usize>>,
) -> Vec<BufferLifetimes> {
    let mut lifetimes = vec![BufferLifetimes::default(); steps.len()];
    let mut last_uses = vec![None; buffer_count];
    for (step, buffers) in steps.enumerate() {
        for buffer in buffers {
            if last_uses[buffer].replace(step).is_none() {
                lifetimes[step].allocates.push(buffer);
            }
        }
    }
    for (buffer, last_use) in last_uses.into_iter().enumerate() {
        if let Some(step) = last_use {
            lifetimes[step].releases.push(buffer);
        }
    }
    lifetimes
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_buffer_lives_from_its_first_use_to_its_last() {
        let steps: [&[usize]; 3] = [&[0], &[0, 2, 2], &[2, 3]];
        let lifetimes = super::find_lifetimes(4, steps.iter().map(|buffers| buffers.iter().copied()));
        let actual: Vec<_> = lifetimes.iter().map(|step| (&step.allocates[..], &step.releases[..])).collect();
        assert_eq!(actual, [(&[0][..], &[][..]), (&[2], &[0]), (&[3], &[2, 3])]);
    }
}
