//! nginx as a process, in the three roles that the comparison gives it.

use std::path::Path;
use std::process::{Child, Command};

use tokio::net::TcpStream;
use toolgate_tests::{World, eventually, free_port};

use crate::plan::KIB;
use crate::process::Process;

/// nginx refuses a quoted value of 4 KiB in its configuration, and escaping makes a reply longer.
const MAX_INLINE_REPLY: usize = 2 * KIB;
/// nginx would otherwise reconnect after 1,000 requests, which the gateway does not do.
const KEEP_CONNECTIONS: &str = "keepalive_requests 2000000000;";

/// One process without workers, which listens on loopback. It is killed when dropped.
pub struct Nginx {
    child: Child,
    port: u16,
}

impl Nginx {
    /// The API, which answers every request with `reply`.
    pub async fn api(world: &World, reply: &str) -> Self {
        if reply.len() > MAX_INLINE_REPLY {
            let locations = file_locations(&world.write("api-reply.json", reply));
            return Self::start(world, "sendfile on;", &locations).await;
        }
        let escaped = reply.replace('\\', r"\\").replace('\'', r"\'");
        Self::start(world, "", &format!("return 200 '{escaped}';")).await
    }

    /// A reverse proxy that checks nothing. Like the gateway, it reuses its connections and keeps bodies off the disk.
    pub async fn proxy(world: &World, api: &Self) -> Self {
        let settings = format!(
            "upstream api {{ server 127.0.0.1:{}; keepalive 64; {KEEP_CONNECTIONS} }}
            client_body_buffer_size 1m;
            proxy_max_temp_file_size 0;
            proxy_buffers 8 64k;
            proxy_buffer_size 64k;
            proxy_busy_buffers_size 256k;",
            api.port
        );
        let location = "location / { proxy_pass http://api; proxy_http_version 1.1; proxy_set_header Connection ''; }";
        Self::start(world, &settings, location).await
    }

    /// Answers every request with `content` from a file. Like the gateway, it copies the bytes to the socket.
    pub async fn file_server(world: &World, content: &[u8]) -> Self {
        let locations = file_locations(&world.write("served.json", content));
        Self::start(world, "sendfile off; output_buffers 2 256k;", &locations).await
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn process(&self) -> Process {
        Process(self.child.id())
    }

    async fn start(world: &World, http_settings: &str, server_settings: &str) -> Self {
        let port = free_port();
        // The paths that nginx was built with may need root, so each is set below the scratch folder.
        let config = format!(
            "daemon off;
            master_process off;
            pid nginx.pid;
            error_log stderr;
            events {{}}
            http {{
                client_body_temp_path temp;
                fastcgi_temp_path temp;
                proxy_temp_path temp;
                scgi_temp_path temp;
                uwsgi_temp_path temp;
                access_log off;
                types {{}}
                default_type application/json;
                {KEEP_CONNECTIONS}
                {http_settings}
                server {{
                    listen 127.0.0.1:{port};
                    {server_settings}
                }}
            }}"
        );
        let config_file = world.write(&format!("nginx-{port}/nginx.conf"), config);
        let mut command = Command::new("nginx");
        command.arg("-p").arg(config_file.parent().unwrap()).arg("-c").arg(&config_file).args(["-e", "stderr"]);
        let mut nginx = Self { child: command.spawn().unwrap(), port };
        eventually("nginx listens", async || {
            assert!(nginx.child.try_wait().unwrap().is_none(), "nginx has exited");
            TcpStream::connect(("127.0.0.1", port)).await.is_ok()
        })
        .await;
        nginx
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// nginx serves a file only to a GET. The internal redirect of an error page turns any request into one.
fn file_locations(file: &Path) -> String {
    format!(
        "location / {{ error_page 404 =200 /file; return 404; }}
        location = /file {{ alias '{}'; }}",
        file.display()
    )
}
