pub mod compressed_replies;
mod compression;
mod connections;
mod database;
mod functions;
mod home;
mod layers;
mod manual;
mod production;
mod settings;
mod statements;

/// What a later release's migration may do while this one runs.
fn add_a_column_to_every_table(sql: &crate::harness::Sql) {
    let tables = "SELECT ARRAY(SELECT oid::regclass::text FROM pg_class
                  WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p') AND NOT relispartition)";
    for table in sql.value::<Vec<String>>(tables, &[]) {
        sql.execute(&format!("ALTER TABLE {table} ADD COLUMN added_later int NOT NULL DEFAULT 7"));
    }
}
