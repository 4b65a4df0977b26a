use drover_crds::manifest;

pub fn run() -> anyhow::Result<()> {
    super::print(&manifest::definitions().iter().map(manifest::to_yaml).collect::<String>())
}
