//! Moving over from eksctl.
