# The files that the examples of `diff` compare.
printf 'id,item,price\n1,tea,3.00\n2,mug,4.00\n' >old.csv
printf 'id,item,price\n2,mug,4.50\n1,tea,3.00\n3,jam,2.00\n' >new.csv
mkdir old
printf 'order_no,amount\n1,1204.50\n2,3.00\n' >sales.csv
printf 'order_no,amount\n1,1204.5\n' >old/large.csv
