mod answers;
mod calls;
