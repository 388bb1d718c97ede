//! Admission webhook and controller for `TidbCluster`.
