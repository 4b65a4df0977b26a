//! The alerts and the dashboard, against promtool and against what a running operator exports.

use std::fs;
use std::time::Duration;

use drover_e2e::{NODE_ROLE, World, eventually, node_entry, repository, run, until};
use drover_sandbox::Fault;
use serde_json::{Value, json};

use super::{of_kind, offline, render};

const EVERYTHING: &str =
    "image.repository=drover,serviceMonitor.enabled=true,prometheusRule.enabled=true,dashboard.enabled=true";

#[tokio::test]
async fn the_rendered_alerts_pass_their_tests_and_the_dashboards_queries_parse() {
    let rendered = render(EVERYTHING).await.success();
    let folder = tempfile::tempdir().unwrap();
    let write = |path: &str, text: String| {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    };
    let tests = fs::read_to_string(repository("charts/drover/tests/alerts.test.yaml")).unwrap();
    for alert in alerts(&rendered) {
        assert!(tests.contains(&format!("- alertname: {}\n", alert["alert"].as_str().unwrap())), "untested: {alert}");
    }
    write("files/alerts.yaml", of_kind(&rendered, "PrometheusRule")[0]["spec"].to_string());
    run(offline("promtool").args(["test", "rules"]).arg(write("tests/alerts.test.yaml", tests)), "").await.success();

    let queries = dashboard_queries(&rendered).into_iter().map(|query| query.replace("$__rate_interval", "1m"));
    let rules: Vec<_> =
        queries.enumerate().map(|(n, query)| json!({"record": format!("panel{n}"), "expr": query})).collect();
    let rules = write("panels.yaml", json!({"groups": [{"name": "panels", "rules": rules}]}).to_string());
    run(offline("promtool").args(["check", "rules"]).arg(rules), "").await.success();

    // Prometheus names the job after the Service that the ServiceMonitor selects.
    let values = "fullnameOverride=herd,prometheusRule.disabled={DroverAwsThrottled},prometheusRule.alertLabels.team=a";
    let page = "https://wiki.example/runbooks";
    let renamed = render(&format!("{EVERYTHING},{values},prometheusRule.runbookURL={page}")).await.success();
    let runbooks = fs::read_to_string(repository("docs/runbooks.md")).unwrap();
    let (service, monitor) = (&of_kind(&renamed, "Service")[0], &of_kind(&renamed, "ServiceMonitor")[0]["spec"]);
    assert_eq!(
        (&service["metadata"]["name"], &service["spec"]["ports"][0]["name"]),
        (&"herd".into(), &monitor["endpoints"][0]["port"])
    );
    let mut wanted = monitor["selector"]["matchLabels"].as_object().unwrap().iter();
    assert!(wanted.all(|(key, value)| service["metadata"]["labels"][key] == *value));
    assert_eq!(alerts(&renamed).len(), alerts(&rendered).len() - 1);
    for alert in alerts(&renamed) {
        assert!(alert["expr"].as_str().unwrap().contains(r#"job="herd""#) && alert["labels"]["team"] == "a", "{alert}");
        let name = alert["alert"].as_str().unwrap();
        assert_eq!(alert["annotations"]["runbook_url"], format!("{page}#{}", name.to_lowercase()));
        assert!(runbooks.contains(&format!("\n## {name}\n")), "{name} has no runbook");
    }
}

#[tokio::test]
async fn every_series_that_the_alerts_and_the_dashboard_select_is_exported() {
    let world = World::start().await;
    let cluster = world.workload_cluster("dev");
    world.inject(Fault::throttle().service("cloudformation").times(1));
    world.set_boot_delay(Duration::from_hours(1));
    world.aws_auth().append(&node_entry(NODE_ROLE)).await;
    cluster.finds("node-role-unclaimed").await;
    world.apply_mapping("visitor", json!({"expiresAt": "2999-01-01T00:00:00Z"})).await.ready().await;
    world.apply_group("late", json!({"rollout": {"joinTimeout": "1s"}})).await.stalls("NodesNotJoining", "").await;
    let mut exported = metrics_showing(&world, "NodesNotJoining").await;
    let available = |metrics: &str| {
        let series = metrics.lines().find(|line| line.contains(r#"type="Available""#))?;
        series.rsplit(' ').next().map(String::from)
    };
    assert_eq!(available(&exported).as_deref(), Some("0"));
    world.dev().set_reachable(false);
    cluster.reconciled().await;
    cluster.waits("ClusterUnreachable", "").await;
    exported += &metrics_showing(&world, r#"name="dev",reason="ClusterUnreachable""#).await;
    // Unknown is no outage, and must not alert.
    until("Available has no series", async || available(&world.operator().get("/metrics").await.1).is_none()).await;

    let rendered = render(EVERYTHING).await.success();
    let mut queries = dashboard_queries(&rendered);
    queries.extend(alerts(&rendered).iter().map(|alert| alert["expr"].as_str().unwrap().into()));
    for query in &queries {
        let selectors = selectors(query);
        assert!(!selectors.is_empty(), "{query}");
        for (metric, needs) in selectors {
            let mut series = exported.lines().filter(|line| line.starts_with(&format!("{metric}{{")));
            let found =
                series.any(|line| needs.iter().all(|need| line.replace('{', ",").contains(&format!(",{need}"))));
            assert!(found, "no {metric} has {needs:?}, as {query} needs");
        }
    }
    world.dev().set_reachable(true);
    world.finish().await;
}

/// The gauges come from a cache, which follows the status a moment later.
async fn metrics_showing(world: &World, text: &str) -> String {
    eventually(&format!("the metrics show {text}"), async || {
        let (_, metrics) = world.operator().get("/metrics").await;
        if metrics.contains(text) { Ok(metrics) } else { Err(metrics) }
    })
    .await
}

fn alerts(rendered: &str) -> Vec<Value> {
    of_kind(rendered, "PrometheusRule")[0]["spec"]["groups"][0]["rules"].as_array().unwrap().clone()
}

fn dashboard_queries(rendered: &str) -> Vec<String> {
    let dashboard: Value =
        serde_json::from_str(of_kind(rendered, "ConfigMap")[0]["data"]["drover.json"].as_str().unwrap()).unwrap();
    let targets = dashboard["panels"].as_array().unwrap().iter().flat_map(|panel| panel["targets"].as_array().unwrap());
    targets.map(|target| target["expr"].as_str().unwrap().into()).collect()
}

/// Each metric that a query selects, with what a series must have: `label="value"`, or `label=` for any value.
fn selectors(query: &str) -> Vec<(&str, Vec<String>)> {
    let groupings = query.split("by (").skip(1).flat_map(|rest| rest.split(')').next().unwrap().split(", "));
    let grouped: Vec<_> = groupings.map(|label| format!("{label}=")).collect();
    let selectors = query.split('}').filter_map(|part| part.split_once('{')).map(|(before, matchers)| {
        // `job` is Prometheus's own.
        let matchers = matchers.split(", ").filter(|matcher| !matcher.starts_with("job="));
        let needs = matchers.map(|matcher| match ["!=", "=~", "!~"].iter().find_map(|it| matcher.split_once(it)) {
            Some((label, _)) => format!("{label}="),
            None => matcher.into(),
        });
        (before.rsplit([' ', '(']).next().unwrap(), needs.chain(grouped.clone()).collect())
    });
    selectors.collect()
}
