//! The chart, the image and the `McpServer` resource.
