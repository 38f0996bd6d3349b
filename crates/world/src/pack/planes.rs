//! Lays out rows of numbers so that they deflate well: each number as its difference from the one in the row before,
//! and like bytes of all the differences together.

use std::array::from_fn;

pub(super) fn encode<const N: usize>(rows: impl ExactSizeIterator<Item = [u32; N]>) -> Vec<u8> {
    let count = rows.len();
    let mut bytes = vec![0; 4 * N * count];
    let mut before = [0; N];
    for (index, row) in rows.enumerate() {
        let steps: [_; N] = from_fn(|column| zigzag(row[column].wrapping_sub(before[column])).to_le_bytes());
        for (plane, &byte) in steps.as_flattened().iter().enumerate() {
            bytes[plane * count + index] = byte;
        }
        before = row;
    }
    bytes
}

pub(super) fn decode<const N: usize>(bytes: &[u8]) -> impl ExactSizeIterator<Item = [u32; N]> {
    let count = bytes.len() / (4 * N);
    let mut row = [0u32; N];
    (0..count).map(move |index| {
        for (column, number) in row.iter_mut().enumerate() {
            let step = u32::from_le_bytes(from_fn(|byte| bytes[(4 * column + byte) * count + index]));
            *number = number.wrapping_add(unzigzag(step));
        }
        row
    })
}

fn zigzag(step: u32) -> u32 {
    step << 1 ^ (step as i32 >> 31) as u32
}

fn unzigzag(code: u32) -> u32 {
    code >> 1 ^ (code & 1).wrapping_neg()
}
