# Runs a query on each rank's database in turn.
query_each_rank() {
    for file in kernwatt.*.db; do sqlite3 "$file" "$1"; done
}

# Prints the results of a query on all ranks as an SQL sum expression.
sum_over_ranks() {
    query_each_rank "$1" | paste -sd+
}
