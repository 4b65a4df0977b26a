//! Reading eksctl's ClusterConfig.
