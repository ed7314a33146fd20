//! The demo on screen: the story scrolls, and on a terminal a panel under it is redrawn in place.

use anyhow::Result;
use console::{Color, Term, style, truncate_str};
use serde_json::Value;

use crate::cli::status::{figure, headline, spend};
use crate::cli::{items, print, text};

const GAUGE_CELLS: usize = 20;

pub(super) struct View {
    terminal: Term,
    panel_lines: usize,
    events_shown: usize,
}

impl View {
    pub(super) fn open(dashboard: &str) -> Result<Self> {
        let mut view = Self { terminal: Term::buffered_stdout(), panel_lines: 0, events_shown: 0 };
        view.say(
            &style("Lanekeeper demo: the real gateway, on simulated models and simulated money.").bold().to_string(),
        )?;
        view.say(
            "One route extracts invoices, with no labelled data. Its bar: 95% of answers must match the large model's.",
        )?;
        view.say(&format!("Watch it on the dashboard: {}", style(dashboard).underlined()))?;
        Ok(view)
    }

    pub(super) fn is_live(&self) -> bool {
        self.terminal.is_term()
    }

    pub(super) fn begin(&mut self, title: &str, story: &str, sent: u64) -> Result<()> {
        self.say(&format!("\n{} (from request {sent}). {story}", style(title).bold()))
    }

    /// `events` are newest first.
    pub(super) fn show(&mut self, route: &Value, events: &[Value], sent: u64) -> Result<()> {
        for event in events.iter().rev().skip(std::mem::replace(&mut self.events_shown, events.len())) {
            let (kind, data) = (text(&event["type"]), &event["data"]);
            let label = style(&kind).fg(colour(kind.trim_start_matches("lane.")));
            match kind.as_str() {
                "route.fallback" => self.say(&format!("  {label} {} serves.", text(&data["fallback"])))?,
                _ => self.say(&format!(
                    "  {label} {} by request {sent}. {}",
                    text(&data["lane_key"]),
                    text(&data["reason"])
                ))?,
            }
        }
        if self.is_live() {
            let panel = panel(route);
            let width = usize::from(self.terminal.size().1);
            self.terminal.clear_last_lines(std::mem::replace(&mut self.panel_lines, panel.len()))?;
            panel.iter().try_for_each(|line| self.terminal.write_line(&truncate_str(line, width, "")))?;
            self.terminal.flush()?;
        }
        Ok(())
    }

    pub(super) fn close(mut self, route: &Value, dashboard: &str, stays: bool) -> Result<()> {
        self.say(&panel(route).join("\n"))?;
        print("\nTo gate your own traffic, start with `lanekeeper init`.")?;
        if stays {
            print(format_args!("The dashboard is at {} until you press Ctrl-C.", style(dashboard).underlined()))
        } else {
            print("To look around the dashboard afterwards, run `lanekeeper demo --stay`.")
        }
    }

    fn say(&mut self, line: &str) -> Result<()> {
        if self.is_live() {
            self.terminal.clear_last_lines(std::mem::take(&mut self.panel_lines))?;
            self.terminal.flush()?;
        }
        let width = self.terminal.size_checked().map_or(usize::MAX, |(_, columns)| columns.into());
        let indent = if line.starts_with(' ') { "    " } else { "" };
        print(textwrap::fill(line, textwrap::Options::new(width).subsequent_indent(indent)))
    }
}

fn panel(route: &Value) -> Vec<String> {
    let percent = route["shadow"]["rate"].as_f64().unwrap_or_default() * 100.0;
    let traffic = format!("{} requests, {percent:.0}% being sampled", route["requests"]["total"]);
    let mut lines = vec![String::new(), style(headline(route)).bold().to_string(), traffic];
    for lane in items(&route["eval_gate"]["lanes"]) {
        let status = text(&lane["status"]);
        let filled = (lane["score"].as_f64().unwrap_or_default() * GAUGE_CELLS as f64).round() as usize;
        let gauge = style(format!("{:░<GAUGE_CELLS$}", "█".repeat(filled))).fg(colour(&status));
        let (key, score, samples) = (text(&lane["lane_key"]), figure(&lane["score"]), lane["sample_size"].to_string());
        lines.push(format!("  {key:<16}{gauge} {score:>5} on {samples:>4}  {}", style(&status).fg(colour(&status))));
    }
    lines.push(style(spend(route)).bold().to_string());
    lines
}

fn colour(status: &str) -> Color {
    match status {
        "admitted" => Color::Green,
        "drifted" => Color::Red,
        _ => Color::Yellow,
    }
}
