//! `AWS::CloudFormation::WaitConditionHandle`, which has no properties and makes nothing in the account.

use super::{Definition, Physical, ResourceType, Work};
use crate::aws::Result;

pub struct Handle;

impl ResourceType for Handle {
    fn name(&self) -> &'static str {
        "AWS::CloudFormation::WaitConditionHandle"
    }

    fn attributes(&self) -> &'static [&'static str] {
        &[]
    }

    fn create_only(&self) -> &'static [&'static str] {
        &[]
    }

    fn create(&self, work: &mut Work) -> Result<Physical> {
        work.properties(&[])?;
        Ok(Physical::new(&format!("https://cloudformation-waitcondition.invalid/{}", work.logical_id), []))
    }

    fn update(&self, work: &mut Work, _: &mut Physical, _: &Definition) -> Result<()> {
        work.properties(&[]).map(drop)
    }

    fn delete(&self, _: &mut Work, _: &Physical) -> Result<()> {
        Ok(())
    }
}
