//! Go as a WebAssembly library: called from Rust, and from a web page.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::{Command, Stdio};

use aloop::{Imports, Instance, Module, Store, Value, Wasi};

use super::{build, program};

const PLUGIN: &str = r#"package main

var kept [64][]byte

//go:wasmexport allocate
func allocate(n int32, scale float64) float32 {
	kept[n%64] = make([]byte, 100+n%900)
	return float32(float64(len(kept[n%64])) * scale)
}

//go:wasmexport wait
func wait(n int64) int64 {
	results := make(chan int64)
	go func() { results <- 2 * n }()
	return <-results
}

func main() { panic("main is not called") }
"#;

#[test]
fn exports_wait_and_leave_memory_flat() -> Result<(), aloop::Error> {
    let Some(scratch) = program(PLUGIN) else { return Ok(()) };
    build(&scratch, aloop::Target::Wasm32Wasip1, "--emit shared");
    let (mut store, mut imports) = (Store::new(), Imports::new());
    Wasi::new().add_to(&mut imports);
    let instance = Instance::new(&mut store, &Module::new(std::fs::read(scratch.path("main")).unwrap())?, &imports)?;
    let [initialize, allocate, wait] =
        ["_initialize", "allocate", "wait"].map(|name| instance.func(&store, name).unwrap());
    initialize.call(&mut store, &[])?;
    assert_eq!(wait.call(&mut store, &[Value::I64(1 << 40)])?, [Value::I64(1 << 41)]);
    let mut sizes = Vec::new();
    for n in 0..1_000_000 {
        let result = allocate.call(&mut store, &[Value::I32(n), Value::F64(0.5)])?;
        assert_eq!(result, [Value::F32((100 + n % 900) as f32 / 2.0)]);
        if n == 100_000 || n == 999_999 {
            sizes.push(instance.memory(&store, "memory")?.data(&store).len());
        }
    }
    assert!(sizes[0] == sizes[1] && sizes[0] < 8 << 20, "{sizes:?}");
    Ok(())
}

/// Types into the page, and tells the server what it showed before and after.
const VISIT: &str = r#"<script>
const [field, shown] = ["input", "output"].map((id) => document.getElementById(id));
const observer = new MutationObserver(() => {
  observer.disconnect();
  const first = shown.textContent;
  field.value = "[1,";
  field.dispatchEvent(new Event("input"));
  fetch("shown", { headers: { Shown: JSON.stringify([first.split("\n")[1], shown.className, shown.textContent]) } });
});
observer.observe(shown, { childList: true });
onerror = onunhandledrejection = (error) => fetch("shown", { headers: { Shown: String(error.reason ?? error) } });
</script>"#;

#[test]
fn the_example_page_calls_its_library() {
    let Some(scratch) = program(include_str!("../../../../../examples/page/main.go")) else { return };
    let Some(_) = scratch.tool("chromium --version") else { return };
    build(&scratch, aloop::Target::Wasm32Wasip1, "--emit shared");
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let flags = "120 chromium --headless --no-sandbox --disable-background-networking --user-data-dir=profile --remote-debugging-port=0";
    let mut command = Command::new("timeout");
    command.args(flags.split(' ')).arg(format!("http://{}/", server.local_addr().unwrap()));
    let mut browser = command.current_dir(scratch.path("")).stderr(Stdio::null()).spawn().unwrap();
    let (module, (sender, receiver)) = (std::fs::read(scratch.path("main")).unwrap(), std::sync::mpsc::channel());
    std::thread::spawn(move || {
        for mut stream in server.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            request
                .iter()
                .filter_map(|line| line.strip_prefix("Shown: "))
                .for_each(|it| _ = sender.send(it.to_owned()));
            let (kind, body) = match request.first().and_then(|line| line.split(' ').nth(1)) {
                Some("/page.wasm") => ("application/wasm", module.clone()),
                Some("/page.js") => ("text/javascript", include_bytes!("../../../../../examples/page/page.js").into()),
                _ => ("text/html", [include_str!("../../../../../examples/page/index.html"), VISIT].concat().into()),
            };
            _ = write!(stream, "HTTP/1.0 200 OK\r\nContent-Type: {kind}\r\n\r\n")
                .and_then(|()| stream.write_all(&body));
        }
    });
    let shown = receiver.recv_timeout(std::time::Duration::from_secs(120));
    scratch.tool(&format!("env kill {}", browser.id()));
    browser.wait().unwrap();
    assert_eq!(shown.unwrap(), r#"["  \"name\": \"aloop\",","error","unexpected end of JSON input"]"#);
}
