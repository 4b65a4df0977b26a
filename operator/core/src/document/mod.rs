//! Users' files, as people save them.
