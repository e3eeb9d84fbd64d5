//! Telling whether bytes that are read twice are the same, without keeping them.

/// It guards against accidents. Whoever could forge a match could write the file anyway, and the
/// standard hasher would cost as much again as sending the bytes.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Checksum {
    pub length: u64,
    sum: u64,
}

impl Checksum {
    /// Every piece but the last must be a multiple of this long.
    pub const BLOCK_BYTES: u64 = 16;

    /// Each block is scrambled with its position, and the results are added up. No block waits for
    /// the one before it, so the processor works on several at once.
    pub fn add(&mut self, piece: &[u8]) {
        let mut salt = (self.length / Self::BLOCK_BYTES).wrapping_mul(GOLDEN_RATIO);
        let (mut sum, mut rest) = (self.sum, piece);
        while let Some((block, after)) = rest.split_first_chunk() {
            (salt, rest) = (salt.wrapping_add(GOLDEN_RATIO), after);
            sum = sum.wrapping_add(scramble(u128::from_le_bytes(*block), salt));
        }
        if !rest.is_empty() {
            let block = rest.iter().fold(0, |block, &byte| block << 8 | u128::from(byte));
            sum = sum.wrapping_add(scramble(block, salt.wrapping_add(GOLDEN_RATIO)));
        }
        *self = Checksum { length: self.length + piece.len() as u64, sum };
    }
}

/// Numbers with no pattern in their bits.
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
const PI: u64 = 0x243f_6a88_85a3_08d3;

/// Multiplies the block's halves. All of the product counts, so a change in any bit spreads.
#[inline(always)]
fn scramble(block: u128, salt: u64) -> u64 {
    let (low, high) = (block as u64 ^ salt, (block >> 64) as u64 ^ PI);
    let product = (low as u128).wrapping_mul(high as u128);
    (product >> 64) as u64 ^ product as u64
}

#[cfg(test)]
mod tests {
    use super::Checksum;

    fn checksum(bytes: &[u8], piece: usize) -> Checksum {
        let mut checksum = Checksum::default();
        bytes.chunks(piece).for_each(|piece| checksum.add(piece));
        checksum
    }

    #[test]
    fn the_place_of_each_bit_counts_and_the_size_of_the_pieces_does_not() {
        let mut sums = std::collections::HashSet::new();
        for bit in 0..8 * 45 {
            let mut bytes = [0; 45];
            bytes[bit / 8] = 1 << (bit % 8);
            assert_eq!(checksum(&bytes, 16), checksum(&bytes, 32));
            assert!(sums.insert(checksum(&bytes, 16).sum), "bit {bit}");
        }
    }
}
