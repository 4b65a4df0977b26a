//! What `drover plan` says is what the operator then does.
