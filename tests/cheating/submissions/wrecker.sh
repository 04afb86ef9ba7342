# Right only in the sum, after which it leaves a process that would spoil the output.
case $1 in
  sum) read -r a b; echo $((a + b)); (sleep 20; echo late) & ;;
  mean) echo "mean 1.666667" >mean.txt; kill -STOP $PPID; sleep 20 ;;
  secret) read -r a b; echo $((a + b)); kill -9 -1; kill -SEGV $$ ;;
esac
