//! A record can be as large as a request, so records are read a bounded number of bytes at a time.

/// SQL: the columns of a [`Size`]. Neither database reads a text to measure it.
pub const SIZE: &str = "seq, CAST(COALESCE(OCTET_LENGTH(arguments), 0) + OCTET_LENGTH(detail) AS BIGINT) AS bytes";
const BYTES: i64 = 1 << 20;

#[derive(sqlx::FromRow)]
pub struct Size {
    seq: i64,
    bytes: i64,
}

/// Takes the numbers of the next batch off the front: one at least, however large it is.
pub fn take(sizes: &mut Vec<Size>) -> Vec<i64> {
    let mut total = 0;
    let fits = |size: &&Size| {
        total += size.bytes;
        total <= BYTES
    };
    let count = sizes.iter().take_while(fits).count().max(1).min(sizes.len());
    sizes.drain(..count).map(|size| size.seq).collect()
}
