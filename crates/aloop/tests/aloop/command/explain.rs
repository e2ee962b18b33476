//! `aloop explain`, and its page in a browser.

use super::*;

const MODULE: &str = r#"(module
  (func $before (result i32) (i32.const 12345))
  (func $"<script>alert(1)</script>" (param $n i32) (result i32) (local $sum i32)
    (loop $again
      (local.set $sum (i32.xor (local.get $sum) (i32.mul (local.get $n) (i32.const 8))))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $sum))
  (func $after (result i32) (i32.const 54321)))"#;

/// Clicks as a reader would, and replaces the page with the titles of the columns that each click lit.
const CLICKS: &str = r#"<script>
  const title = (column) => column.querySelector("h2").firstChild.textContent.trim();
  const shown = [...document.querySelectorAll("section:not(.idle)")];
  const unlit = (element) => {
    element.dispatchEvent(new MouseEvent("click", { bubbles: true }));
    return shown.filter((column) => !column.querySelector(".lit")).map(title).join();
  };
  const line = (column, text) => [...column.querySelectorAll(".line")].find((it) => it.textContent.includes(text));
  const facts = [
    `value: ${unlit(line(shown[1], "xor").querySelector(".name"))}`,
    `source: ${document.querySelector(".source.lit").textContent.trim()}`,
    `line: ${unlit(line(shown[0], "i32.xor"))}`,
    `machine: ${/xor|eor/.test(shown.at(-1).querySelector(".lit").textContent)}`,
    `block: ${unlit(shown[1].querySelector("g.name rect"))}`,
    `loops: ${shown[1].querySelectorAll("rect.loop").length}`,
    `changed: ${[...document.querySelectorAll("main .changed")].some((it) => it.textContent.includes("shl"))}`,
    `name: ${document.querySelector("h1").textContent.length}`,
  ];
  document.body.textContent = facts.join("; ");
</script>"#;

#[test]
fn a_click_lights_every_column() {
    let scratch = Scratch::with("loop.wat", MODULE);
    for native in Native::ALL {
        let page = scratch
            .aloop(&format!("explain loop.wat --func <script>alert(1)</script> -o - --target {}", native.0))
            .succeeds();
        assert_eq!(page.matches("<script").count(), 1);
        assert!(!["12345", "54321", "src=", "href="].iter().any(|it| page.contains(it)));
        scratch.write("page.html", page.replace("</body>", CLICKS));
        let browser = "chromium --headless --no-sandbox --disable-background-networking --user-data-dir=profile";
        let Some(output) = scratch.tool(&format!("{browser} --dump-dom page.html")) else { return };
        let facts = "value: ; source: i32.xor; line: ; machine: true; block: source,assembly; loops: 1; changed: true; name: 25";
        assert_eq!(
            output.stdout.split(['<', '>', '\n']).find(|it| it.starts_with("value:")),
            Some(facts),
            "{}",
            output.stderr
        );
    }
}

#[test]
fn ir_text_shows_its_own_lines() {
    let scratch = Scratch::with("program.ir", include_str!("../stored/version-1.ir"));
    let page = scratch.aloop("explain program.ir --func share -o -").succeeds();
    assert!(page.contains("each = div_s whole, parts") && !page.contains("printed"));
}

#[test]
fn a_name_must_choose_one_function() {
    let twin = |number| format!(r#"(func (@name "twin") (result i32) (i32.const {number}))"#);
    let scratch = Scratch::with("twins.wat", format!("(module {} {})", twin(12345), twin(54321)));
    scratch.aloop("explain twins.wat --func win -o out").fails(1, &["twins.wat", "\"win\"", "\"twin\""]);
    scratch.aloop("explain twins.wat --func twin -o out").fails(1, &["--nth", "1 to 2"]);
    scratch.aloop("explain twins.wat --func twin -o out --target wasm32-wasip1").fails(1, &["native target"]);
    assert!(!scratch.path("out").exists());
    let page = scratch.aloop("explain twins.wat --func twin --nth 2 -o -").succeeds();
    assert!(page.contains("54321") && !page.contains("12345"));
}
