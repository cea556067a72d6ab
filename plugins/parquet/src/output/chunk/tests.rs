//! Our encoder, against the crate's encoder and reader.

use std::sync::Arc;

use arrow_schema::{Field as ArrowField, Schema as ArrowSchema};
use fastrand::Rng;
use parquet::arrow::{
    ArrowWriter,
    arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder},
};
use rowmill_sdk::{Date, DateTime, Decimal, arrow_array::RecordBatch};

use super::*;

type Make = fn(i32) -> Value;

const TYPES: [(Type, Make); 11] = [
    (Type::Byte, |n| (n as i8).into()),
    (Type::Short, |n| (n as i16).into()),
    (Type::Int, |n| n.into()),
    (Type::Long, |n| (i64::from(n) << 30).into()),
    (Type::Date, |n| Date(n).into()),
    (Type::DateTime, |n| DateTime(n.into()).into()),
    (Type::Decimal { precision: 9, scale: 2 }, |n| Decimal::new(n.into(), 2).into()),
    (Type::Decimal { precision: 18, scale: 2 }, |n| Decimal::new(i128::from(n) << 30, 2).into()),
    (Type::String, |n| format!("{}{}", "\0".repeat(n.unsigned_abs() as usize % 15), n / 4).into()),
    (Type::String, |n| format!("{}{n}", ["é", "配", "~"][n.unsigned_abs() as usize % 3].repeat(70)).into()),
    (Type::Bytes, |n| n.to_be_bytes().repeat(n.unsigned_abs() as usize % 5).into()),
];

fn sample(random: &mut Rng, kind: Type, make: Make) -> Result<Column> {
    let rows = [1, 9, 300, 1500, 3000, PAGE_ROWS + 1500][random.usize(..6)];
    let different = [1, 2, 150, 2000, 1_000_000][random.usize(..5)];
    let null_share = [0.0, 0.0, 0.3, 1.0][random.usize(..4)];
    let mut values = Vec::new();
    let longest_run = [1, 1, 700][random.usize(..3)];
    while values.len() < rows {
        let value =
            if random.f32() < null_share { Value::Null } else { make(random.i32(-different..different)) };
        values.extend(std::iter::repeat_n(value, random.usize(1..=longest_run)));
    }
    Column::from_values(kind, values)
}

#[test]
fn the_crate_reads_back_the_values_and_finds_the_same_bounds() -> Result<()> {
    let mut random = Rng::with_seed(1);
    let compressions =
        [Compression::Snappy, Compression::Zstd, Compression::Gzip, Compression::Lz4, Compression::None];
    for ((kind, make), compression) in
        TYPES.into_iter().cycle().zip(compressions.into_iter().cycle()).take(165)
    {
        let column = sample(&mut random, kind, make)?;
        let is_nullable = column.validity().is_some() || random.bool();
        let layout = Arc::new(ArrowSchema::new(vec![ArrowField::new("a", kind.arrow(), is_nullable)]));
        let rows = RecordBatch::try_new(layout.clone(), vec![column.array().clone()])?;
        let mut plain = ArrowWriter::try_new(Vec::new(), layout.clone(), None)?;
        plain.write(&rows)?;
        let expected = plain.close()?.row_group(0).column(0).statistics().cloned().unwrap();

        let (mut file, _) =
            ArrowWriter::try_new(Vec::new(), layout.clone(), None)?.into_serialized_writer()?;
        let described = file.schema_descr().column(0);
        let cut = random.usize(..column.len());
        let pieces = [column.slice(0, cut), column.slice(cut, column.len() - cut)];
        let Chunk { pages, facts } = encode(&pieces, &described, compression).unwrap()?;
        assert_eq!(encode(std::slice::from_ref(&column), &described, compression).unwrap()?.pages, pages);

        let found = facts.metadata.statistics().unwrap();
        assert_eq!(found.null_count_opt(), expected.null_count_opt());
        if expected.min_is_exact() == expected.max_is_exact()
            && (expected.max_is_exact() || expected.max_bytes_opt().is_none())
        {
            assert_eq!(*found, expected);
        } else {
            let [least, greatest] = [found.min_bytes_opt(), found.max_bytes_opt()]
                .map(|bound| str::from_utf8(bound.unwrap()).unwrap());
            assert!(!found.max_is_exact() && least.len() <= 64 && greatest.len() <= 64);
            assert!(column.texts().iter().flatten().all(|text| least <= text && text <= greatest));
        }

        let mut group = file.next_row_group()?;
        group.append_column(&pages, facts)?;
        group.close()?;
        let options = ArrowReaderOptions::new().with_schema(layout);
        let reader =
            ParquetRecordBatchReaderBuilder::try_new_with_options(Bytes::from(file.into_inner()?), options)?;
        let read = reader.with_batch_size(column.len()).build()?.collect::<Result<Vec<_>, _>>()?;
        assert!(read == [rows], "{kind}");
    }
    Ok(())
}
