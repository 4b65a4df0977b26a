//! The script that an account's owner runs, here against the sandbox.

use std::{env, fs};

use drover_e2e::{World, drover, repository, role, run};
use drover_sandbox::{ACCOUNT, CLUSTER, Options, REGION, StackInfo, find_program};

#[tokio::test]
async fn the_trial_passes_and_leaves_nothing() {
    let world = World::empty(Options::default()).await;
    let role = world.create_printed_role(&role("trial"), &world.dev().creator_arn(), None, "--cluster dev");
    let programs = [drover(), find_program("kubectl").unwrap(), find_program("helm").unwrap()]
        .map(|program| program.parent().unwrap().to_owned());
    let usual = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths(programs.into_iter().chain(env::split_paths(&usual))).unwrap();
    let trial = async |arguments: &[&str]| {
        let mut command = world.command(repository("scripts/try-on-aws.sh"));
        run(
            command
                .env("PATH", &path)
                .env("ROLE", &role)
                .env("TMPDIR", world.dir())
                .env("PATIENCE", "3m")
                .args(arguments),
            "",
        )
        .await
    };

    assert!(trial(&[CLUSTER, REGION]).await.failure().contains("--accept-costs"));
    assert!(world.calls().is_empty());

    let output = trial(&[CLUSTER, REGION, "--accept-costs"]).await.success();
    assert!(output.ends_with("PASSED\n"));
    let report = fs::read_to_string(output.split("to send back is ").nth(1).unwrap().lines().next().unwrap()).unwrap();
    for line in ["Rights=ok", "EKS's hooks: Terminate-LC-Hook 1800 CONTINUE\n", "4 cloudformation:CreateStack ok\n"] {
        assert!(report.contains(line), "{line}: {report}");
    }
    assert!([ACCOUNT, "arn:", "ip-10-", "127.0.0.1"].iter().all(|private| !report.contains(private)), "{report}");
    assert_eq!(world.stacks().len(), 4, "a role, two revisions of one group and one of the other");
    assert!(world.stacks().iter().all(StackInfo::is_deleted));
    assert_eq!(world.kubectl(&["get", "crd", "-o", "name"], "").await.success(), "");
    assert!(world.calls().iter().all(|call| call.service != "cloudformation"
        || !call.mutates
        || !call.by_operator
        || call.caller.contains("/trial/")));
    world.finish().await;
}
