# Prints what zsh offers for "lastcall $1". Completion needs a terminal.
zmodload zsh/zpty
zpty shell TERM=dumb zsh -f -i
zpty -w shell 'stty rows 500 columns 200; LISTMAX=500; autoload compinit; compinit -D -u'
zpty -w shell 'offer() { zle list-choices; zle -R; echo don""e }; zle -N offer; bindkey "^I" offer; PS1=read""y'
zpty -r shell shown '*ready*'
zpty -w -n shell "lastcall $1"$'\t'
zpty -r shell shown '*done*'
zpty -d shell
print -r -- "$shown"
