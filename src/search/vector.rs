//! An embedding with one signed byte for each dimension, which ranks as well as four do.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

#[derive(Clone)]
pub struct Vector {
    values: Box<[i8]>,
    length: f32,
}

impl Vector {
    pub fn of(embedding: &[f32]) -> Vector {
        let largest = embedding.iter().fold(f32::MIN_POSITIVE, |largest, value| value.abs().max(largest));
        Vector::new(embedding.iter().map(|value| (value / largest * 127.0).round() as i8).collect())
    }

    fn new(values: Box<[i8]>) -> Vector {
        Vector { length: (dot(&values, &values) as f32).sqrt().max(1.0), values }
    }

    /// Zero between vectors of different sizes.
    pub fn cosine(&self, other: &Vector) -> f32 {
        match self.values.len() == other.values.len() {
            true => dot(&self.values, &other.values) as f32 / (self.length * other.length),
            false => 0.0,
        }
    }

    pub fn write_all(vectors: &[Vector]) -> String {
        let written = vectors
            .iter()
            .map(|vector| STANDARD.encode(Vec::from_iter(vector.values.iter().map(|value| value.cast_unsigned()))));
        Vec::from_iter(written).join(",")
    }

    pub fn read_all(text: &str) -> Vec<Vector> {
        let all = text.split(',').filter_map(|one| STANDARD.decode(one).ok()).filter(|bytes| !bytes.is_empty());
        all.map(|bytes| Vector::new(bytes.into_iter().map(u8::cast_signed).collect())).collect()
    }
}

fn dot(one: &[i8], other: &[i8]) -> i32 {
    one.iter().zip(other).fold(0, |sum, (a, b)| sum.wrapping_add(i32::from(i16::from(*a) * i16::from(*b))))
}
