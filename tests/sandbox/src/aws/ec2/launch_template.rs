//! Launch templates and their versions.

use super::{Launch, TemplateVersion};
use crate::aws::error::require;
use crate::aws::{AwsError, Cloud, Result, Scope};

pub struct LaunchTemplate {
    pub id: String,
    pub name: String,
    pub scope: Scope,
    /// The first is version 1, and stays the default.
    pub versions: Vec<Launch>,
}

/// How a group refers to a launch template.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TemplateChoice {
    pub id: Option<String>,
    pub name: Option<String>,
    pub version: Option<u32>,
}

impl Cloud {
    pub fn add_launch_template(&mut self, scope: &Scope, id: &str, name: &str, launch: Launch) -> Result<()> {
        let is_name =
            (3..=128).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "().-/_".contains(c));
        require!(is_name, "A launch template's name must be 3 to 128 letters, digits and ().-/_");
        if self.launch_template_mut(scope, name).is_some() {
            let code = "InvalidLaunchTemplateName.AlreadyExistsException";
            return Err(AwsError::new(400, code, "Launch template name already in use."));
        }
        let template =
            LaunchTemplate { id: id.into(), name: name.into(), scope: scope.clone(), versions: vec![launch] };
        self.launch_templates.insert(id.into(), template);
        Ok(())
    }

    pub fn launch_template_mut(&mut self, scope: &Scope, name: &str) -> Option<&mut LaunchTemplate> {
        self.launch_templates.values_mut().find(|template| template.name == name && template.scope == *scope)
    }

    pub(super) fn launch_template(&self, scope: &Scope, choice: &TemplateChoice) -> Result<&LaunchTemplate> {
        let (id, name) = (choice.id.as_ref(), choice.name.as_ref());
        require!(id.is_some() != name.is_some(), "A launch template is given by its id or by its name, not by both");
        let mut templates = self.launch_templates.values();
        let template = templates.find(|it| (id == Some(&it.id) || name == Some(&it.name)) && it.scope == *scope);
        let code = if id.is_some() {
            "InvalidLaunchTemplateId.NotFound"
        } else {
            "InvalidLaunchTemplateName.NotFoundException"
        };
        template.ok_or_else(|| AwsError::new(400, code, "The specified launch template does not exist."))
    }

    pub(in crate::aws) fn template_launch(&self, scope: &Scope, choice: &TemplateChoice) -> Result<Launch> {
        let (template, version) = (self.launch_template(scope, choice)?, choice.version.unwrap_or(1));
        let launch = (version as usize).checked_sub(1).and_then(|index| template.versions.get(index));
        let launch = launch.ok_or_else(|| {
            let message = format!("Launch template version {version} does not exist.");
            AwsError::new(400, "InvalidLaunchTemplateId.VersionNotFound", message)
        })?;
        let source = TemplateVersion { id: template.id.clone(), name: template.name.clone(), version };
        Ok(Launch { source: Some(source), ..launch.clone() })
    }
}
