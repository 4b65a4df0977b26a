//! What `drover plan` foresees.
