# The file that the first job includes, and a job whose input has a bad row and blank lines.
mkdir shared work
touch shared/shop.toml
cd work
printf 'id\n1\n\n2\nthree\n\n4\n' >orders.csv
cat >load.toml <<'TOML'
[components]
orders = { type = "tFileInputDelimited", file = "orders.csv", schema = { id = "int" } }
save = { type = "tFileOutputDelimited", input = "orders", file = "good.csv" }
rejects = { type = "tFileOutputDelimited", input = "orders.reject", file = "bad.csv" }
TOML
