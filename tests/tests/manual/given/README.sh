# A Talend workspace with two projects, and the outputs of an old and a new job.
. "$ROWMILL_REPO/tests/cases/talend.sh"
mkdir workspace old new
for project in PROJECT OTHER; do
  studio <<<'job("load", say("tJava_1", "1"))'
  sed "s/SHOP/$project/" shop/talend.project >renamed
  mv renamed shop/talend.project
  mv shop "workspace/$project"
done
printf 'id,price\n1,3.00\n2,4.00\n' >old/out.csv
printf 'id,price\n2,4.00\n1,3.00\n' >new/out.csv
