//! Following the manual's pages, command by command.

use std::fs;

use crate::wait::PATIENCE;
use crate::{Output, World, drover, repository, run};

/// A page's blocks of commands, but for the AWS CLI's.
pub fn steps_of<const N: usize>(page: &str) -> [String; N] {
    let page = fs::read_to_string(repository(&format!("docs/{page}.md"))).unwrap();
    let blocks = page.split("```sh\n").skip(1).map(|rest| {
        let lines = rest.lines().take_while(|line| *line != "```").filter(|line| !line.starts_with("aws "));
        lines.collect::<Vec<_>>().join("\n")
    });
    blocks.collect::<Vec<_>>().try_into().unwrap()
}

/// Runs commands as an administrator of both clusters. All must succeed.
pub async fn follow(world: &World, commands: &str) -> Output {
    let kubectl = drover_sandbox::find_program("kubectl").unwrap();
    let folders = [drover(), kubectl].map(|program| program.parent().unwrap().to_owned());
    world.reads_caught_up().await.unwrap();
    let mut bash = world.tool("bash");
    bash.env("PATH", std::env::join_paths(folders).unwrap()).current_dir(world.dir()).args(["-ec", commands]);
    let output = tokio::time::timeout(PATIENCE, run(&mut bash, "")).await.expect(commands);
    assert_eq!(output.code, Some(0), "{commands}\n{}{}", output.stdout, output.stderr);
    output
}
