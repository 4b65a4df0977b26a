//! The script that an account's owner runs, here against the sandbox.

use std::env;

use drover_e2e::{World, drover, repository, role, run};
use drover_sandbox::{CLUSTER, Options, REGION, StackInfo, find_program};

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

    assert!(trial(&[CLUSTER, REGION, "--accept-costs"]).await.success().ends_with("PASSED\n"));
    assert_eq!(world.stacks().len(), 4, "a role, two revisions of one group and one of the other");
    assert!(world.stacks().iter().all(StackInfo::is_deleted));
    assert_eq!(world.kubectl(&["get", "crd", "-o", "name"], "").await.success(), "");
    assert!(
        world
            .calls()
            .iter()
            .all(|call| call.service != "cloudformation" || !call.mutates || call.caller.contains("/trial/"))
    );
    world.finish().await;
}
