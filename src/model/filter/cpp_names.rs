//! The shorter and longer names of a C++ kernel.

/// The ways to write a C++ kernel's name, which ends in its parameters, from the longest to the shortest.
/// Any other name has none.
pub fn short_forms(kernel: &str) -> Vec<String> {
    if !kernel.ends_with(')') {
        return Vec::new();
    }
    let whole = without_spaces(kernel);
    let instance = without_last_brackets(&whole, ['(', ')']);
    let template = without_last_brackets(instance, ['<', '>']);
    let unqualified = template.rfind("::").map_or(0, |at| at + 2);
    [&whole, instance, template]
        .iter()
        .flat_map(|form| [form, &form[unqualified..]].map(str::to_owned))
        .collect()
}

/// The name with no namespace, template arguments or parameters.
pub fn function(kernel: &str) -> String {
    short_forms(kernel).pop().unwrap_or_else(|| kernel.to_owned())
}

/// The name as other tools demangle it, which is with the return type if it is a template's.
pub fn signature(kernel: &str) -> String {
    let is_template = kernel.ends_with(')') && without_last_brackets(kernel, ['(', ')']).ends_with('>');
    if is_template { format!("void {kernel}") } else { kernel.to_owned() }
}

/// People space C++ names in many ways.
pub fn without_spaces(name: &str) -> String {
    name.split_whitespace().collect()
}

/// `name` without the bracketed part that it ends in, if any.
fn without_last_brackets(name: &str, [open, close]: [char; 2]) -> &str {
    let mut depth = 0;
    let start = name.rfind(|character| {
        depth += i32::from(character == close) - i32::from(character == open);
        depth == 0
    });
    start.filter(|_| name.ends_with(close)).map_or(name, |start| &name[..start])
}
