# A Talend workspace with two projects, and a script in place of Talend's launcher.
. "$ROWMILL_REPO/tests/cases/talend.sh"
mkdir workspace
for project in PROJECT OTHER; do
  studio <<<'job("load", say("tJava_1", "1"))'
  sed "s/SHOP/$project/" shop/talend.project >renamed
  mv renamed shop/talend.project
  mv shop "workspace/$project"
done
echo 'echo 1' >load_run.sh
