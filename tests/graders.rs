//! Each grader, from the configuration file to a score.

use crate::support::*;

struct Case {
    grader: &'static str,
    reference: &'static str,
    passing: &'static str,
    failing: &'static str,
}

const fn case(grader: &'static str, [reference, passing, failing]: [&'static str; 3]) -> Case {
    Case { grader, reference, passing, failing }
}

const CASES: [Case; 8] = [
    case("kind = 'json_schema'", [r#"{"total":1}"#, r#"{"total":2}"#, "```json\n{\"total\":1}\n```"]),
    case("kind = 'exact_match'", ["Paris", "Paris", "paris"]),
    case("kind = 'exact_match', field_path = 'a[0].b'", [r#"{"a":[{"b":1}]}"#, r#"{"z":0,"a":[{"b":1}]}"#, "{}"]),
    case("kind = 'normalized_match'", ["Total -1.5", "  TOTAL   -1.5", "Total 1.5"]),
    case(r"kind = 'numeric_tolerance', absolute_tolerance = 0.01, extract = '([\d.]+)'", ["1.00", "2 or 1.01", "1.02"]),
    case("kind = 'contains', value = 'sorry', negate = true", ["here", "there", "so sorry"]),
    case(r"kind = 'regex', pattern = '^\d{4}$'", ["1999", "2024", "24"]),
    case("kind = 'set_match', min_f1 = 1.0", [r#"["a","b"]"#, r#"["b","a"]"#, r#"["c"]"#]),
];

#[tokio::test]
async fn each_grader_tells_a_right_answer_from_a_wrong_one() {
    let models = Models::start().await;
    let evals = CASES.iter().enumerate().map(|(index, case)| {
        let schema = if case.grader.contains("json_schema") { "output_schema = 'schema.json'" } else { "" };
        format!("[evals.case{index}]\ngraders = [{{ {} }}]\n{schema}\n", case.grader)
    });
    let config = Config::new(&models).file("schema.json", r#"{"type":"object","required":["total"]}"#);
    let gateway = config.with(&evals.collect::<String>()).start().await;
    for (index, case) in CASES.iter().enumerate() {
        let eval = format!("case{index}");
        for (model, text) in [("best", case.reference), ("cheap", case.passing), ("middle", case.failing)] {
            models.set(model, move |_| Reply::text(text));
        }
        for (lane, score) in [(CHEAP, 1.0), (MIDDLE, 0.0)] {
            let sampled = json!({"shadow_sampling": {"eval_id": eval, "rate": 1.0, "lane": BEST}});
            gateway.chat(lane).with(sampled).await.ok();
            eventually(case.grader, async || gateway.scorecard(&eval, lane).await["sample_size"] == 1).await;
            assert_eq!(gateway.scorecard(&eval, lane).await["score"], score, "{}", case.grader);
        }
    }
}

#[tokio::test]
async fn an_eval_that_needs_no_expectation_spends_nothing_on_the_reference() {
    let (models, gateway) = routed(
        r#"evals.same.graders = [{ kind = "contains", value = "answer" }]
        routes.app.reference = "sim:middle""#,
    )
    .await;
    gateway.admit(CHEAP).await;
    assert!(models.calls_to("middle").is_empty());
}

#[tokio::test]
async fn a_schema_that_refers_to_an_address_or_a_file_is_refused_unfetched() {
    let models = Models::start().await;
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("schema.json");
    std::fs::write(&file, r#"{"type":"object"}"#).unwrap();
    for target in [format!("{}/models", models.provider.base_url()), format!("file://{}", file.display())] {
        let eval = format!("[evals.shape]\ngraders = [{{ kind = 'json_schema' }}]\noutput_schema.'$ref' = '{target}'");
        let refusal = Config::new(&models).with(&eval).refusal().await;
        assert!(refusal.contains("evals.shape"), "{refusal}");
    }
    assert_eq!(models.counts().connections, 0);
}
