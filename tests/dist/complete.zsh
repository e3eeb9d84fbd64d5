# Prints what zsh shows when Tab is pressed after "lastcall $1". Completion needs a terminal.
zmodload zsh/zpty
zpty shell TERM=dumb zsh -f -i
zpty -w shell 'stty rows 500 columns 200; LISTMAX=500; autoload compinit; compinit -D -u; echo "read"y'
zpty -r shell shown '*ready*'
zpty -w shell "lastcall $1"$'\t\C-u''echo "don"e'
zpty -r shell shown '*done*'
zpty -d shell
print -r -- "$shown"
