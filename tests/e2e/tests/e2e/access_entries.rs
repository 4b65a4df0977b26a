//! Access entries, and the move to them.
