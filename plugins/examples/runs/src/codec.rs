//! One frame, as a series of packets. Each starts with a byte `n`:
//!
//! ```text
//! n < 128     | n | n + 1 bytes, as they are |
//! n >= 128    | n | one byte, repeated n - 125 times |
//! ```

const LONGEST_LITERAL: usize = 128;
const SHORTEST_RUN: usize = 3;
const LONGEST_RUN: usize = 130;
const RUN_BIAS: usize = 125;

/// The most that `encode` makes of `length` bytes.
pub const fn bound(length: usize) -> usize {
    length + length / LONGEST_LITERAL + 1
}

fn put_literals(bytes: &[u8], out: &mut Vec<u8>) {
    for literal in bytes.chunks(LONGEST_LITERAL) {
        out.push((literal.len() - 1) as u8);
        out.extend_from_slice(literal);
    }
}

pub fn encode(bytes: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(bound(bytes.len()));
    let (mut done, mut at) = (0, 0);
    while let Some(&byte) = bytes.get(at) {
        let same = bytes[at..].iter().take_while(|&&next| next == byte);
        let run = same.take(LONGEST_RUN).count();
        if run >= SHORTEST_RUN {
            put_literals(&bytes[done..at], &mut out);
            out.extend_from_slice(&[(run + RUN_BIAS) as u8, byte]);
            done = at + run;
        }
        at += run;
    }
    put_literals(&bytes[done..], &mut out);
    out
}

/// `None` unless the packets are whole and give exactly `length` bytes.
pub fn decode(mut packets: &[u8], length: usize) -> Option<Vec<u8>> {
    let mut out = Vec::with_capacity(length);
    while let Some((&head, rest)) = packets.split_first() {
        let head = usize::from(head);
        if head < LONGEST_LITERAL {
            out.extend_from_slice(rest.get(..=head)?);
            packets = &rest[head + 1..];
        } else {
            out.resize(out.len() + head - RUN_BIAS, *rest.first()?);
            packets = &rest[1..];
        }
        if out.len() > length {
            return None;
        }
    }
    (out.len() == length).then_some(out)
}
