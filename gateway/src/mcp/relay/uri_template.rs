//! URI templates (RFC 6570), as far as they make a path.

/// Fills in the variables that are known. The others stay as `{name}`, and the query and the fragment are left out.
pub fn expand<'a>(template: &str, value_of: impl Fn(&str) -> Option<&'a str>) -> String {
    let mut pieces = template.split('{');
    let mut uri = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (expression, literal) = piece.split_once('}').unwrap_or(("", piece));
        let names = expression.trim_start_matches(['+', '/', '.']);
        let operator = &expression[..expression.len() - names.len()];
        if !names.starts_with(['?', '&', '#', ';']) {
            for name in names.split(',') {
                if operator != "+" {
                    uri.push_str(operator);
                }
                let name = name.split(['*', ':']).next().unwrap_or_default();
                match value_of(name) {
                    Some(value) => uri.push_str(value),
                    None => uri.push_str(&format!("{{{name}}}")),
                }
            }
        }
        uri.push_str(literal);
    }
    uri
}
