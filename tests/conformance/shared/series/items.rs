//! Reads and seeds a model through its record as JSON, since Burn's visitors differ from release to release.

use super::Cpu;
use crate::{seeded, serve::hex};
use burn::module::Module;
use burn::record::{FullPrecisionSettings, Record};
use serde_json::{Value, json};

fn item<M: Module<Cpu>>(model: M) -> Value {
    serde_json::to_value(model.into_record().into_item::<FullPrecisionSettings>()).unwrap()
}

/// Calls `visit` with the path of each `{"id": .., "param": ..}`.
fn walk(node: &mut Value, path: &str, visit: &mut dyn FnMut(&str, &mut Value)) {
    if node.get("id").is_some() && node.get("param").is_some() {
        return visit(path.trim_start_matches('.'), node);
    }
    match node {
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(key, field)| walk(field, &format!("{path}.{key}"), visit))
        }
        Value::Array(items) => {
            items.iter_mut().zip(0..).for_each(|(item, at)| walk(item, &format!("{path}.{at}"), visit))
        }
        _ => {}
    }
}

/// Every tensor, with its id as a record spells it, and its bytes in full precision.
pub fn tensors<M: Module<Cpu>>(model: M) -> Value {
    let mut found = vec![];
    walk(&mut item(model), "", &mut |name, param| {
        let (dtype, bytes) = contents(&param["param"]);
        let shape = dims(&param["param"]);
        found.push(json!({ "name": name, "id": param["id"], "shape": shape, "dtype": dtype, "bytes": hex(&bytes) }));
    });
    found.into()
}

fn dims(tensor: &Value) -> Vec<usize> {
    serde_json::from_value(tensor["shape"].clone()).unwrap()
}

fn contents(tensor: &Value) -> (Value, Vec<u8>) {
    // Up to 0.13 a tensor is a list of numbers.
    let Some(values) = tensor["value"].as_array() else {
        return (tensor["dtype"].clone(), serde_json::from_value(tensor["bytes"].clone()).unwrap());
    };
    let (dtype, encode): (&str, fn(&Value) -> Vec<u8>) = match values.first() {
        Some(Value::Bool(_)) => ("Bool", |value| vec![value.as_bool().unwrap() as u8]),
        Some(first) if first.is_i64() => ("I32", |value| (value.as_i64().unwrap() as i32).to_le_bytes().into()),
        _ => ("F32", |value| (value.as_f64().unwrap() as f32).to_le_bytes().into()),
    };
    (dtype.into(), values.iter().flat_map(encode).collect())
}

/// Gives each parameter a repeatable id, and each float values of its own.
pub fn seed<M: Module<Cpu>>(model: M) -> M {
    let mut record = item(model.clone());
    let mut count = 0;
    walk(&mut record, "", &mut |_, param| {
        let seed = seeded::scatter(count);
        count += 1;
        param["id"] = id(seed).into();
        let tensor = &mut param["param"];
        if contents(tensor).0 != "F32" {
            return;
        }
        let values = seeded::values(seed, dims(tensor).iter().product());
        match tensor.get("value") {
            Some(_) => tensor["value"] = values.into(),
            None => tensor["bytes"] = values.iter().flat_map(|value| value.to_le_bytes()).collect(),
        }
    });
    let item = serde_json::from_value(record).unwrap();
    model.load_record(M::Record::from_item::<FullPrecisionSettings>(item, &Default::default()))
}

/// An id as this release would make one: a UUID in 0.13, then six bytes and later eight in base 32.
fn id(seed: u64) -> String {
    if !cfg!(feature = "since-14") {
        let digits = format!("{seed:016x}");
        return format!("{}-0000-4000-8000-0000{}", &digits[..8], &digits[8..]);
    }
    let length = if cfg!(feature = "since-15") { 8 } else { 6 };
    let bits: String = seed.to_le_bytes()[..length].iter().map(|byte| format!("{byte:08b}")).collect();
    let digit = |group: &[u8]| {
        let padded = format!("{:0<5}", std::str::from_utf8(group).unwrap());
        char::from_digit(u32::from_str_radix(&padded, 2).unwrap(), 32).unwrap()
    };
    bits.as_bytes().chunks(5).map(digit).collect()
}
