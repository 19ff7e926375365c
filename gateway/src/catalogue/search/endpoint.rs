//! A query that is an HTTP endpoint, such as `GET /orders/{id}` or `/orders/7`.

use toolgate_core::Tool;

pub struct EndpointQuery<'a> {
    method: Option<&'a str>,
    path: &'a str,
}

impl<'a> EndpointQuery<'a> {
    pub fn read(query: &'a str) -> Option<Self> {
        let mut words = query.split_whitespace().rev();
        let (target, method) = (words.next()?, words.next());
        let path = target.split('?').next()?;
        (path.starts_with('/') && words.next().is_none()).then_some(Self { method, path })
    }

    /// `None` unless the endpoint is the tool's. Otherwise, how many of the path's segments are written just as there.
    pub fn likeness(&self, tool: &Tool) -> Option<usize> {
        let endpoint = tool.endpoint.as_ref()?;
        if self.method.is_some_and(|method| !method.eq_ignore_ascii_case(endpoint.method.as_str())) {
            return None;
        }
        let (mut asked, mut same) = (segments(self.path), 0);
        for segment in segments(&endpoint.path) {
            if asked.next()? == segment {
                same += 1;
            } else if !(segment.starts_with('{') && segment.ends_with('}')) {
                return None;
            }
        }
        asked.next().is_none().then_some(same)
    }
}

fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|segment| !segment.is_empty())
}
