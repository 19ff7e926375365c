//! The chart and its resources, on a real API server. There is no kubelet, so replicas are run as processes.

mod control_plane;
mod guards;
mod installation;
mod keys;
mod lifecycle;
mod release;
mod resilience;
mod restrictions;
mod templates;
