//! Pins the layout of everything that crosses the boundary, as `layout.txt` spells it.
//!
//! If this fails, packs that people have installed would no longer load. The only lines that may
//! change are those of a table that has gained a field or a method at its end.
#![cfg(target_pointer_width = "64")]

use std::{collections::HashSet, fmt::Write};

use abi_stable::{StableAbi, type_layout::TypeLayout};
use rowmill_abi::{ModuleRef, Packet, RResult};

fn spell(layout: &'static TypeLayout, seen: &mut HashSet<String>, text: &mut String) {
    let (package, version) = layout.package_and_version();
    let (major, minor) = version.parsed().map(|own| (own.major, own.minor)).unwrap();
    // Versions are compared as Cargo compares them.
    let generation = if major == 0 { format!("0.{minor}") } else { major.to_string() };
    let (name, size, alignment) = (layout.full_type(), layout.size(), layout.alignment());
    let mut own = format!("{name} from {package} {generation}: size {size}, alignment {alignment}\n");
    let mut inner = Vec::new();
    let fields = layout.get_fields().into_iter().flatten().chain(layout.phantom_fields());
    for field in fields {
        writeln!(own, "  {}: {}", field.name(), field.full_type()).unwrap();
        inner.push(field.layout());
        for function in field.function_range() {
            let parameters: Vec<_> = function.param_type_layouts.iter().map(|layout| layout()).collect();
            let names: Vec<_> = parameters.iter().map(|layout| layout.full_type().to_string()).collect();
            // The result's type is to be had in no other way.
            let shown = function.to_string();
            let result = shown.lines().next().and_then(|line| line.rsplit("->").next()).unwrap();
            writeln!(own, "    ({}) -> {}", names.join(", "), result.trim()).unwrap();
            inner.extend(parameters);
        }
    }
    if seen.insert(own.clone()) {
        *text += &own;
        inner.into_iter().for_each(|layout| spell(layout, seen, text));
    }
}

#[test]
fn the_layout_is_the_one_that_was_released() {
    let mut text = format!("ABI {}\n", rowmill_abi::VERSION);
    let mut seen = HashSet::new();
    for root in [ModuleRef::LAYOUT, RResult::<Packet, Packet>::LAYOUT] {
        spell(root, &mut seen, &mut text);
    }
    let pinned = include_str!("layout.txt").lines();
    assert!(text.lines().map(str::trim_end).eq(pinned), "the layout is now:\n{text}");
}
