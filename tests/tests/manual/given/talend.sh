# A Talend project, as a workspace and as a checkout for the survey.
. "$ROWMILL_REPO/tests/cases/talend.sh"
studio <<<'job("sales/Orders", context("Default", dir="C:/test"), context("Prod", dir="C:/data"), say("tJava_1", "context.dir"))'
mkdir workspace checkouts
cp -R shop workspace/SHOP
mv shop checkouts
ln -s "$ROWMILL_REPO/tests" tests
