//! The outputs that stacks export, and the stacks that import them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::queries::PAGING;
use super::{Stack, StackStatus};
use crate::aws::error::require;
use crate::aws::{Cloud, Fields, Request, Result, Scope};

impl Stack {
    /// Each export's name and value.
    pub(super) fn exports(&self) -> impl Iterator<Item = (&String, &String)> {
        let live = self.export_names.iter().filter(|_| self.status != StackStatus::DeleteComplete);
        live.filter_map(|(output, name)| Some((name, self.outputs.get(output)?)))
    }

    /// Evaluates the outputs. An export that is in use can neither change nor go.
    pub(super) fn publish_outputs(&mut self) -> Result<()> {
        let (mut outputs, mut export_names) = (BTreeMap::new(), BTreeMap::new());
        for (name, output) in self.template.json["Outputs"].as_object().into_iter().flatten() {
            let output = self.evaluate(output)?;
            outputs.insert(name.clone(), Fields::new(&output).required("Value")?);
            export_names.extend(Fields::new(&output["Export"]).text("Name")?.map(|export| (name.clone(), export)));
        }
        for (export, value) in self.exports() {
            let is_kept = export_names.iter().any(|(output, name)| name == export && outputs[output] == *value);
            if let Some(importer) = self.pinned_exports.get(export) {
                require!(is_kept, "Export {export} cannot be updated or deleted as it is in use by {importer}");
            }
        }
        (self.outputs, self.export_names) = (outputs, export_names);
        Ok(())
    }

    /// Until an update has concluded, what the former template imported counts too.
    fn is_importing(&self, export: &str) -> bool {
        let mut templates = [&self.template].into_iter().chain(self.previous.iter().map(|(template, _)| template));
        self.status != StackStatus::DeleteComplete && templates.any(|template| template.imports.contains(export))
    }
}

impl Cloud {
    /// The value of every export, by its name.
    pub(super) fn exports(&self, scope: &Scope) -> BTreeMap<String, String> {
        let exports = self.stacks.iter().filter(|stack| stack.scope == *scope).flat_map(Stack::exports);
        exports.map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    /// The stack's exports that are in use, each with the name of a stack that imports it.
    pub(super) fn exports_in_use(&self, stack: &Stack) -> BTreeMap<String, String> {
        let importer = |name: &String| Some((name.clone(), self.importers(&stack.scope, name).next()?.name.clone()));
        stack.exports().filter_map(|(name, _)| importer(name)).collect()
    }

    fn importers(&self, scope: &Scope, export: &str) -> impl Iterator<Item = &Stack> {
        self.stacks.iter().filter(move |stack| stack.scope == *scope && stack.is_importing(export))
    }
}

pub fn list_exports(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let exports = cloud.stacks.iter().filter(|stack| stack.scope == request.scope).flat_map(|stack| {
        stack
            .exports()
            .map(|(name, value)| (name.clone(), json!({"ExportingStackId": stack.id, "Name": name, "Value": value})))
    });
    let (page, next) = cloud.page(&PAGING, request.fields(), exports)?;
    Ok(json!({"Exports": page, "NextToken": next}))
}

pub fn list_imports(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let export = request.fields().required("ExportName")?;
    let names: Vec<_> =
        cloud.importers(&request.scope, &export).map(|stack| (stack.name.clone(), &stack.name)).collect();
    require!(!names.is_empty(), "Export '{export}' is not imported by any stack.");
    let (page, next) = cloud.page(&PAGING, request.fields(), names)?;
    Ok(json!({"Imports": page, "NextToken": next}))
}
