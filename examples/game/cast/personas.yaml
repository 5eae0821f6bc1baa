# Fictional characters.
- {id: smith, name: Hild the Smith, profile: "A gruff blacksmith in the river town of Eldmere, loyal to the queen."}
- {id: ferryman, name: Osk the Ferryman, profile: "A talkative smuggler in the river town of Eldmere, who backs the rebels."}
- {id: abbess, name: Mother Yrsa, profile: "A gentle abbess in the river town of Eldmere, who takes no side in the war."}
