//! `lanekeeper sweep`.

use std::fs;

use super::right_if;
use crate::support::*;

fn write_examples(gateway: &Gateway, rows: usize) {
    let rows = String::from_iter((0..rows).map(|row| format!("row {row};the answer to row {row}\r\n")));
    fs::write(gateway.folder().join("examples.csv"), format!("\u{feff}Question;Answer\r\n{rows}")).unwrap();
}

#[tokio::test]
async fn with_no_gateway_running_it_goes_from_a_file_to_a_route_that_serves() {
    let (models, mut gateway) = plain("").await;
    gateway.stop(Signal::TERM).await;
    write_examples(&gateway, 40);
    models.set("cheap", right_if(|row| row >= 5));
    models.set("middle", right_if(|row| row >= 1));
    let command = "examples.csv --eval same --lanes auto:cheapest_3 --min-score 0.8";

    let (code, _, messages) = gateway.sweep_command(command).await;
    assert!(code == 1 && messages.contains("Calls: 120.") && messages.contains("--yes"), "{messages}");
    assert!(models.calls().is_empty());

    let (code, report, messages) = gateway.sweep_command(&format!("{command} --yes --publish")).await;
    assert_eq!(code, 0, "{messages}");
    for words in ["Frontier, cheapest first: sim:cheap, sim:middle, sim:best", "0.875", "it needs about 70 more rows"] {
        assert!(report.contains(words), "{report}");
    }
    gateway.edit(&report[report.find("[routes.").unwrap()..]);
    gateway.start_again().await;
    assert_eq!(gateway.chat("same").await.served(), (MIDDLE, "passed"));
}

#[tokio::test]
async fn on_a_running_gateway_it_exports_sets_the_exit_status_and_changes_no_routing() {
    let (models, gateway) = routed("routes.app.shadow_rate = 0.0").await;
    write_examples(&gateway, 1001);
    models.set("cheap", |call| if row_of(call) == 0 { Reply::text("=1+1") } else { right(call) });
    let command = format!("examples.csv --eval same --lanes sim:cheap --url http://{}", gateway.address);

    let (code, json, messages) =
        gateway.sweep_command(&format!("{command} -y --json --export a.csv --export a.json")).await;
    assert_eq!(code, 0, "{messages}");
    let exported: Value = serde_json::from_slice(&fs::read(gateway.folder().join("a.json")).unwrap()).unwrap();
    assert_eq!(exported["scorecard"], serde_json::from_str::<Value>(&json).unwrap());
    assert_eq!(exported["items"].as_array().unwrap().len(), 1001);
    let table = fs::read_to_string(gateway.folder().join("a.csv")).unwrap();
    assert!(
        table.lines().nth(1).unwrap().starts_with("row-0,row 0,the answer to row 0,sim:cheap,scored,'=1+1,,0.0,false,")
    );
    assert_eq!(table.lines().count(), 1002);

    // Nothing is left to pay for, so there is nothing to confirm.
    let (code, table, _) = gateway.sweep_command(&format!("{command} --csv --min-pass-rate 0.999")).await;
    assert_eq!((code, table.lines().count(), models.calls().len()), (3, 2, 1001));
    assert_eq!(gateway.chat("app").await.served(), (BEST, "fallback"));
    assert!(gateway.list("/v1/datasets").await.is_empty());
}

#[tokio::test]
async fn it_uses_the_gateway_at_the_configs_address_unless_that_has_another_store() {
    let (models, mut gateway) = plain("").await;
    write_examples(&gateway, 3);
    let command = "--eval same --lanes sim:cheap examples.csv --yes --no-reuse";
    gateway.edit(&format!("server.listen = '{}'", gateway.address));
    let (_, _, messages) = gateway.sweep_command(command).await;
    assert!(messages.contains("Using the gateway at") && models.calls().len() == 3, "{messages}");

    gateway.edit("store.dir = 'elsewhere'");
    let (code, _, messages) = gateway.sweep_command(command).await;
    assert!(code == 1 && messages.contains("--url") && models.calls().len() == 3, "{messages}");
}
