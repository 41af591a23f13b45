mod compression;
mod connections;
mod database;
mod manual;
mod production;
mod settings;
