// A person who allows what the consent page asks, in a browser without scripts. As a program, it takes the URL.

import assert from "node:assert/strict";

/** Goes from a link that a client opens to the client's redirect URI, which it returns without going there. */
export async function agree(link: URL): Promise<URL> {
  const cookies = new Map<string, string>();
  let url = link;
  let form: URLSearchParams | undefined;
  let redirectUri: string | null = null;
  while (!redirectUri || !url.href.startsWith(redirectUri)) {
    const headers = { cookie: [...cookies.values()].join("; "), ...(form && { origin: url.origin }) };
    const method = form ? "POST" : "GET";
    const response = await fetch(onLoopback(url), { method, body: form, headers, redirect: "manual" });
    for (const line of response.headers.getSetCookie()) cookies.set(line.split("=")[0], line.split(";")[0]);
    const location = response.headers.get("location");
    if (location) {
      form = undefined;
      url = new URL(location, url);
    } else {
      const page = await response.text();
      const request = /name="request" value="([^"]+)"/.exec(page)?.[1] ?? assert.fail(`${url.href} shows ${page}`);
      form = new URLSearchParams({ request, decision: "allow" });
      redirectUri = url.searchParams.get("redirect_uri");
      url = new URL("/authorize", url);
    }
  }
  return url;
}

/** As `agree`, and it hands the answer to the client's own listener. */
export async function agreeAndReturn(link: URL): Promise<void> {
  await fetch(onLoopback(await agree(link)), { redirect: "manual" });
}

function onLoopback(url: URL): URL {
  assert.ok(["127.0.0.1", "localhost"].includes(url.hostname), `${url.href} is not on this machine`);
  return url;
}

if (import.meta.main) await agreeAndReturn(new URL(process.argv[2]));
