mod env_file;
mod postgres;
