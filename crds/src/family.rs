//! The operating systems that nodes can run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::NodeType;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum AmiFamily {
    #[default]
    AmazonLinux2023,
    AmazonLinux2,
    Bottlerocket,
    Ubuntu2004,
    UbuntuPro2004,
    Ubuntu2204,
    UbuntuPro2204,
    Ubuntu2404,
    UbuntuPro2404,
    Ubuntu2604,
    UbuntuPro2604,
    WindowsServer2019CoreContainer,
    WindowsServer2019FullContainer,
    WindowsServer2022CoreContainer,
    WindowsServer2022FullContainer,
    WindowsServer2025CoreContainer,
    WindowsServer2025FullContainer,
}

/// The families that boot alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum System {
    AmazonLinux2023,
    AmazonLinux2,
    Bottlerocket,
    Ubuntu { release: &'static str, is_pro: bool },
    Windows { year: &'static str, edition: &'static str },
}

impl AmiFamily {
    pub const ALL: [Self; 17] = [
        Self::AmazonLinux2023,
        Self::AmazonLinux2,
        Self::Bottlerocket,
        Self::Ubuntu2004,
        Self::UbuntuPro2004,
        Self::Ubuntu2204,
        Self::UbuntuPro2204,
        Self::Ubuntu2404,
        Self::UbuntuPro2404,
        Self::Ubuntu2604,
        Self::UbuntuPro2604,
        Self::WindowsServer2019CoreContainer,
        Self::WindowsServer2019FullContainer,
        Self::WindowsServer2022CoreContainer,
        Self::WindowsServer2022FullContainer,
        Self::WindowsServer2025CoreContainer,
        Self::WindowsServer2025FullContainer,
    ];

    pub fn system(self) -> System {
        let ubuntu = |release, is_pro| System::Ubuntu { release, is_pro };
        let windows = |year, edition| System::Windows { year, edition };
        match self {
            Self::AmazonLinux2023 => System::AmazonLinux2023,
            Self::AmazonLinux2 => System::AmazonLinux2,
            Self::Bottlerocket => System::Bottlerocket,
            Self::Ubuntu2004 => ubuntu("20.04", false),
            Self::UbuntuPro2004 => ubuntu("20.04", true),
            Self::Ubuntu2204 => ubuntu("22.04", false),
            Self::UbuntuPro2204 => ubuntu("22.04", true),
            Self::Ubuntu2404 => ubuntu("24.04", false),
            Self::UbuntuPro2404 => ubuntu("24.04", true),
            Self::Ubuntu2604 => ubuntu("26.04", false),
            Self::UbuntuPro2604 => ubuntu("26.04", true),
            Self::WindowsServer2019CoreContainer => windows("2019", "Core"),
            Self::WindowsServer2019FullContainer => windows("2019", "Full"),
            Self::WindowsServer2022CoreContainer => windows("2022", "Core"),
            Self::WindowsServer2022FullContainer => windows("2022", "Full"),
            Self::WindowsServer2025CoreContainer => windows("2025", "Core"),
            Self::WindowsServer2025FullContainer => windows("2025", "Full"),
        }
    }

    pub fn node_type(self) -> NodeType {
        if matches!(self.system(), System::Windows { .. }) { NodeType::Windows } else { NodeType::Linux }
    }
}
