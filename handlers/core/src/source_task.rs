//! What a source says of a call that it has made a task.

#[derive(Clone, Debug)]
pub struct SourceTask {
    /// The source's own. The gateway seals it to the caller on its way out.
    pub id: String,
    pub status: TaskStatus,
    pub message: Option<String>,
    pub created_at: String,
    pub updated_at: String,
    pub ttl_ms: Option<u64>,
    pub poll_interval_ms: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskStatus {
    Working,
    InputRequired,
    Completed,
    Failed,
    Cancelled,
}
