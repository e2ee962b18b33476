//! Draws the benchmark's JSON as an SVG: aloop against Cranelift, a panel for each measure and a row for each workload.

use std::fmt::Write;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

const MEASURES: [(&str, &str); 3] = [("run", "Run time"), ("compile", "Compile time"), ("memory", "Compile memory")];
const NAMES_WIDTH: f64 = 130.0;
const PANEL_WIDTH: f64 = 240.0;
/// Leaves room in a panel for the figure after its longest bar.
const LONGEST_BAR: f64 = 180.0;
const TOP: f64 = 62.0;
const ROW_HEIGHT: f64 = 22.0;

/// A name, and its ratio in each measure unless the run failed.
type Row = (String, [Option<f64>; 3]);

fn rows(results: &Value) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for workload in results["workloads"].as_array().context("there is no list of workloads")? {
        let ratio = |measure| Some(workload[measure]["aloop"].as_f64()? / workload[measure]["cranelift"].as_f64()?);
        let name = workload["name"].as_str().context("a workload has no name")?;
        rows.push((name.to_owned(), MEASURES.map(|(measure, _)| ratio(measure).filter(|ratio| ratio.is_finite()))));
    }
    let means = MEASURES.map(|(measure, _)| results["geomean"][measure]["aloop/cranelift"]["ratio"].as_f64());
    ensure!(means.iter().any(Option::is_some), "nothing compares aloop with Cranelift");
    rows.push(("geometric mean".to_owned(), means));
    Ok(rows)
}

pub fn draw(json: &str) -> Result<String> {
    let rows = rows(&serde_json::from_str(json)?)?;
    let bottom = TOP + ROW_HEIGHT * rows.len() as f64;
    let (width, height) = (NAMES_WIDTH + PANEL_WIDTH * MEASURES.len() as f64, bottom + 26.0);
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"
  font-family="sans-serif" font-size="13" fill="#222">
<rect width="100%" height="100%" fill="#fff"/>
<text x="12" y="22" font-size="15" font-weight="bold">aloop -O2 as a multiple of Cranelift (shorter is better)</text>
"##
    );
    for (index, (name, _)) in rows.iter().enumerate() {
        let (x, y) = (NAMES_WIDTH - 10.0, TOP + ROW_HEIGHT * index as f64 + 15.0);
        let name = name.replace('&', "&amp;").replace('<', "&lt;");
        writeln!(svg, r#"<text x="{x}" y="{y}" text-anchor="end">{name}</text>"#)?;
    }
    let scale = LONGEST_BAR / rows.iter().flat_map(|(_, ratios)| ratios).flatten().fold(1.0, |most, &it| it.max(most));
    for (panel, (_, title)) in MEASURES.into_iter().enumerate() {
        let left = NAMES_WIDTH + PANEL_WIDTH * panel as f64;
        let (line, above, below) = (left + scale, TOP - 10.0, bottom + 16.0);
        writeln!(svg, r#"<text x="{left}" y="{above}" font-weight="bold">{title}</text>"#)?;
        writeln!(svg, r##"<path d="M{line:.1} {TOP}V{bottom}" stroke="#999" stroke-dasharray="3"/>"##)?;
        writeln!(svg, r##"<text x="{line:.1}" y="{below}" text-anchor="middle" fill="#666">Cranelift</text>"##)?;
        for (index, (_, ratios)) in rows.iter().enumerate() {
            let (ratio, y) = (ratios[panel], TOP + ROW_HEIGHT * index as f64 + 3.0);
            let length = ratio.unwrap_or(0.0) * scale;
            let colour = if ratio > Some(1.0) { "#d9822b" } else { "#2b6cb0" };
            let label = ratio.map_or("no result".to_owned(), |ratio| format!("{ratio:.2}"));
            let (x, baseline) = (left + length.max(scale) + 5.0, y + 12.0);
            writeln!(svg, r#"<rect x="{left}" y="{y}" width="{length:.1}" height="16" fill="{colour}"/>"#)?;
            writeln!(svg, r#"<text x="{x:.1}" y="{baseline}">{label}</text>"#)?;
        }
    }
    Ok(svg + "</svg>\n")
}

#[test]
fn losses_and_failures_are_shown() {
    let workload = r#"{"name": "a<b", "run": {"aloop": 3, "cranelift": 2}, "compile": {"cranelift": 1}}"#;
    let means = r#"{"run": {"aloop/cranelift": {"ratio": 1.5}}}"#;
    let svg = draw(&format!(r#"{{"workloads": [{workload}], "geomean": {means}}}"#)).unwrap();
    for part in [">a&lt;b<", ">1.50<", ">no result<", r##"width="180.0" height="16" fill="#d9822b""##] {
        assert!(svg.contains(part), "{part} is not in {svg}");
    }
    assert!(draw(r#"{"workloads": []}"#).is_err());
}
