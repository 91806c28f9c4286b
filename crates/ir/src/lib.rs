//! The scalar SSA form that every part of clscope reads.
